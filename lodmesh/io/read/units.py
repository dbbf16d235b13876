"""Units of length as files spell them."""

import re

_SPELLINGS = {
    "m": "m|meters?|metres?",
    "km": "km|kilomet(er|re)s?",
    "cm": "cm|centimet(er|re)s?",
    "mm": "mm|millimet(er|re)s?",
    "ft": "ft|foot|feet",
    "us-ft": "us.?ft|ft.?us|foot.us|us.survey.f(oo|ee)t",
}


def unit_called(text: str) -> str | None:
    """The key of `METRES_PER_UNIT` that `text` stands for."""
    spelled = text.strip().lower()
    return next((unit for unit, forms in _SPELLINGS.items() if re.fullmatch(forms, spelled)), None)
