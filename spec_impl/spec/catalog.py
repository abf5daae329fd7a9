"""All the RFCs together, and finding things in them by name."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path

import yaml

from spec_impl.allowances import APPROXIMATE_DIVISION
from spec_impl.errors import UsageError, unknown
from spec_impl.files import read_text, real_path
from spec_impl.spec.markdown import SIZE_LIMIT, SpecError, parse_page
from spec_impl.spec.model import SHARED, Clause, Operator, Rfc
from spec_impl.spec.model import SPECS as SPECS  # where the RFCs' notebooks import it from
from spec_impl.spec.tables import parse_rfc, read_rfc

# An RFC that has shared clauses, or a variant that `--allow` can name and that is not among those.
_FOR_EVERY_CHECK = re.compile(rf"^\| `{SHARED}\.|(?<!{APPROXIMATE_DIVISION}` )\| variant, off by default", re.MULTILINE)


def rfc_paths() -> list[Path]:
    return sorted(SPECS.glob("[0-9][0-9][0-9][0-9]-*.md"))


def site_address() -> str:
    """Where the site is published. Without one, links lead to the RFCs' files."""
    return os.environ.get("OPSPEC_SITE", "").rstrip("/")


class Catalog:
    def __init__(self, rfcs: Iterable[Rfc], added: Sequence[Rfc] = ()) -> None:
        self.rfcs, self.added = [*rfcs, *added], added  # the added ones are a user's
        self.operators: dict[str, Operator] = {}  # and topics
        self.clauses: dict[str, Clause] = {}
        self._by_subject: dict[str, list[Clause]] = {}
        for rfc in self.rfcs:
            for operator in rfc.operators:
                if (first := self.operators.setdefault(operator.name, operator)) is not operator:
                    raise SpecError(operator.place, f"`{operator.name}` is already declared at {first.place}")
            for clause in rfc.clauses:
                if (earlier := self.clauses.setdefault(clause.id, clause)) is not clause:
                    raise SpecError(clause.place, f"the ID `{clause.id}` is already used at {earlier.place}")
                self._by_subject.setdefault(clause.operator, []).append(clause)
        self.specified = list(self.operators)  # with those of the RFCs that were not parsed

    @staticmethod
    def load(extra: Sequence[Path] = (), about: Iterable[str] = ()) -> "Catalog":
        """The project's RFCs and those in `extra`, each of which replaces any that has one of its operators or IDs.

        Parsing them all takes a second, so `about` can name the operators or clauses that are needed. The catalog then
        has at least their RFCs and the shared ones, or all of them if some name is not an operator's.
        """
        added = [read_rfc(path) for path in dict.fromkeys(map(real_path, extra))]
        taken = {name for rfc in added for name in rfc.names}
        texts = {
            path: read_text(path, SIZE_LIMIT) for path in rfc_paths() if all(path != rfc.page.path for rfc in added)
        }

        def of(paths: Iterable[Path]) -> Catalog:
            own = [_parsed(path, texts[path]) for path in paths]
            return Catalog((rfc for rfc in own if not taken.intersection(rfc.names)), added)

        if subjects := {_subject(name) for name in about} - {SHARED}:
            declared = {path: _declared(text) for path, text in texts.items()}
            some = of(
                path
                for path, text in texts.items()
                if _FOR_EVERY_CHECK.search(text) or not subjects.isdisjoint(chain(*declared[path].values()))
            )
            if subjects <= some.by_name.keys():
                kept = (names for names in declared.values() if taken.isdisjoint(names))
                some.specified = [*chain(*kept), *(operator.name for rfc in added for operator in rfc.operators)]
                return some
        return of(texts)

    @staticmethod
    def shared() -> "Catalog":
        """The RFCs that have the clauses and variants for every operator."""
        texts = {path: read_text(path, SIZE_LIMIT) for path in rfc_paths()}
        return Catalog(_parsed(path, text) for path, text in texts.items() if _FOR_EVERY_CHECK.search(text))

    @property
    def added_files(self) -> list[Path]:
        """The user's RFCs and their references, which no command may write over."""
        references = (rfc.reference.source for rfc in self.added)
        return [*(rfc.page.path for rfc in self.added), *(source for source in references if isinstance(source, Path))]

    @property
    def by_name(self) -> dict[str, Operator]:
        """The operators, under their names and their aliases."""
        return {alias: operator for operator in self.operators.values() for alias in operator.aliases} | self.operators

    @property
    def variants(self) -> dict[str, bool]:
        """Whether each is off by default."""
        return {item.variant: item.is_off_by_default for item in self.clauses.values() if item.level == "variant"}

    def operator(self, name: str) -> Operator:
        if found := self.by_name.get(_plain(name)):
            return found
        raise unknown("operator", name, self.operators)

    def clause(self, name: str) -> Clause:
        subject, _, slug = name.strip().strip("`").lower().partition(".")
        try:
            subject = subject if subject == SHARED else self.operator(subject).name
        except UsageError:
            raise unknown("clause", name, self.clauses) from None
        if found := self.clauses.get(f"{subject}.{slug.replace('_', '-')}"):
            return found
        raise unknown("clause", name, (clause.id for clause in self.clauses_of(subject)))

    def clauses_of(self, subject: str) -> list[Clause]:
        return list(self._by_subject.get(subject, ()))

    def rfc_of(self, subject: str) -> Rfc:
        return next(rfc for rfc in self.rfcs if any(name.partition(".")[0] == subject for name in rfc.names))


@lru_cache(maxsize=256)
def _parsed(path: Path, text: str) -> Rfc:
    return parse_rfc(parse_page(path, text))


def _declared(text: str) -> dict[str, list[str]]:
    """Every name of each operator and topic in one of the project's own RFCs, which has no mistake to report."""
    front_matter = yaml.load(text.split("---\n", 2)[1], getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    entries = front_matter.get("operators", {}) | front_matter.get("topics", {})
    return {name: [name, *entry.get("aliases", ())] for name, entry in entries.items()}


def _subject(name: str) -> str:
    """Returns the operator that a name or a clause's ID is about, however the user types it."""
    return _plain(name.strip().strip("`").partition(".")[0])


def _plain(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def link(clause: Clause) -> str:
    path = clause.place.path
    if site_address() and path.parent == SPECS:
        return f"{site_address()}/specs/{path.stem}/#{clause.id}"
    return str(clause.place)
