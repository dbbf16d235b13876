import subprocess
import sys

CALLER = """
from callee import number
from lodmesh.jit import kernel

@kernel
def answer():
    return number()

print(answer(), sum(answer.stats.cache_hits.values()))
"""
CALLEE = "from lodmesh.jit import routine\n\n@routine\ndef number():\n    return {}\n"


def test_the_cache_is_used_until_a_called_function_in_another_file_changes(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    outputs = []
    for number in (1, 1, 22):
        (tmp_path / "callee.py").write_text(CALLEE.format(number))
        outputs.append(subprocess.check_output([sys.executable, tmp_path / "caller.py"]).split())
    assert outputs == [[b"1", b"0"], [b"1", b"1"], [b"22", b"0"]]
