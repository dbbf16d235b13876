"""What `-o` means, for `build` and `export` alike."""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from lodmesh import progress
from lodmesh.cli import report
from lodmesh.errors import InputError
from lodmesh.hierarchy import DEFAULT_LEVELS, Hierarchy
from lodmesh.io.write.dressing import shaped
from lodmesh.io.write.formats import check_kind, format_of
from lodmesh.io.write.levels import check_chain, write_chain, write_single
from lodmesh.io.write.manifest import summary
from lodmesh.io.write.options import WriteOptions, flag
from lodmesh.io.write.staging import atomic, check_target, real
from lodmesh.samples import Kind

DEFAULT_TEXTURE_RANGE = (64, 2048)


@dataclass(frozen=True)
class Output:
    form: Literal["level", "chain", "hierarchy", "folder"]
    path: Path  # in a folder, the name that the chain's files are derived from
    options: WriteOptions
    source: Path

    @classmethod
    def of(
        cls, target: str | None, source: Path, goals: dict[str, Any], options: WriteOptions
    ) -> Output:
        """Refuses at once what could not be written after the work."""
        stem = Path(source.name.removesuffix(".gz").removesuffix(".GZ")).stem
        path = Path(f"{stem}_lod" if target is None else target)
        lengths = [len(goal) for name, goal in goals.items() if name != "levels"]
        count = goals.get("levels") or max(lengths, default=1)
        if target is None or target.endswith(("/", os.sep)) or path.is_dir() or not path.suffix:
            output = cls("folder", path / f"{stem}.glb", options, source)
        elif path.suffix.lower() == ".lodm":
            output = cls("hierarchy", path, options, source)
        else:
            is_chain = "levels" in goals or count > 1 or options.engine or options.msft_lod
            output = cls("chain" if is_chain else "level", path, options, source)
        output._check(count if "levels" in goals or count > 1 else DEFAULT_LEVELS)
        return output

    def check_kind(self, kind: Kind) -> None:
        if self.form != "hierarchy":
            check_kind(kind, self._path_for(kind), self.options)

    def write(self, lod: Hierarchy) -> dict[str, Any]:
        """Write everything, and describe it."""
        path = self._path_for(lod.kind)
        if self.form == "hierarchy":
            lod.save(path)
            levels = [summary(mesh) for mesh in lod.levels]
        elif self.form == "level":
            mesh = lod.at(vertices=lod.chain[0])
            levels = [summary(write_single(mesh, path, self.options, lod.samples))]
        else:
            listing = write_chain(lod.levels, path, self._with_texture(lod), lod.samples)
            levels = [e | {"file": str(path.with_name(e["file"]))} for e in listing["levels"]]
            path = path.with_suffix(".json")
        extras = self._write_extras(lod, len(levels)) if self.form == "folder" else []
        facts = report.described(lod)
        if self.options.iso is not None:  # an isosurface has no error of its own
            facts["volume"] = summary(lod.levels[0])
        return facts | {"written": list(map(str, [path, *extras])), "levels": levels}

    @property
    def _picture(self) -> Path:
        return self.path.with_name(f"{self.path.stem}_preview.png")

    @property
    def _extras(self) -> list[Path]:
        """A folder's other files. A hierarchy that is exported into its own is there already."""
        hierarchy = self.path.with_suffix(".lodm")
        return (
            [self._picture] if real(hierarchy) == real(self.source) else [hierarchy, self._picture]
        )

    def _path_for(self, kind: Kind) -> Path:
        holds_tetrahedra = self.form == "folder" and kind == "volume" and self.options.iso is None
        return self.path.with_suffix(".vtu") if holds_tetrahedra else self.path

    def _check(self, count: int) -> None:
        if self.form != "hierarchy":
            format_of(self.path, self.options)
        elif unused := self.options.given():
            raise InputError(f"{flag(min(unused))} does not apply to .lodm files")
        if self.form in ("level", "hierarchy"):
            check_target(self.path)
        else:
            check_chain(self.path, self.options, count)
        if self.form == "folder":
            for extra in self._extras:
                check_target(extra)
        if self.options.orthophoto and not Path(self.options.orthophoto).is_file():
            raise InputError(f"cannot read {self.options.orthophoto}: there is no such file")

    def _with_texture(self, lod: Hierarchy) -> WriteOptions:
        """A terrain's chain for an engine gets maps with about a pixel for each sample."""
        options = self.options
        if lod.kind != "terrain" or lod.samples is None or lod.parts or options.orthophoto:
            return options
        if options.texture is not None or not format_of(self.path, options).for_engines:
            return options
        least, most = DEFAULT_TEXTURE_RANGE
        size = min(max(2 ** math.ceil(math.log2(len(lod.samples)) / 2), least), most)
        progress.say(f"Chose maps of {size} pixels (--texture changes it; 0 for none).")
        return replace(options, texture=size)

    def _write_extras(self, lod: Hierarchy, level_count: int) -> list[Path]:
        from lodmesh.view import preview

        if (hierarchy := self.path.with_suffix(".lodm")) in (extras := self._extras):
            lod.save(hierarchy)
        shown = shaped(lod.levels[:level_count], self.options)
        with atomic(self._picture, lod.sources) as draft:
            preview(shown).save(draft, compress_level=1)
        return extras
