"""A project's classes. Ids never change, so labels survive renaming and merging."""

from fewlabel.core.errors import InputError
from fewlabel.core.messages import listed, quoted
from fewlabel.core.names import LONGEST_CLASS_NAME, MOST_CLASSES, fold, tidy
from fewlabel.store.database import Database

KEYS = "1234567890"


class Classes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def names(self) -> dict[int, str]:
        """The classes in use, by id, oldest first."""
        return dict(self._database.run("SELECT id, name FROM classes WHERE merged_into IS NULL ORDER BY id"))

    def keys(self) -> dict[int, str]:
        """The labelling page's keys. A class keeps its key for good, and a merged class's key is not used again."""
        return dict(self._database.run("SELECT id, key FROM classes WHERE key IS NOT NULL"))

    def successors(self) -> dict[int, int]:
        """For every id there has been, the class that stands for it now."""
        return dict(self._database.run("SELECT id, coalesce(merged_into, id) FROM classes"))

    def find(self, name: str) -> int | None:
        """Former names count, so that a batch filled in before a rename or merge still imports."""
        return self._database.value("SELECT class FROM spellings WHERE folded = ?", [fold(name)])

    def require(self, name: str) -> int:
        found = self.find(name)
        if found is None:
            raise InputError(f"There is no class {quoted(name)}; the classes are {listed(self.names().values())}.")
        return found

    def add(self, name: str) -> int:
        """The id of the class that has this name now, made if there is none."""
        name = _checked(name)
        with self._database.transaction():
            if (existing := self._holder(name)) is not None:
                return existing
            if len(self.names()) >= MOST_CLASSES:
                raise InputError(f"A project holds at most {MOST_CLASSES:,} classes; merge some first.")
            free = [key for key in KEYS if key not in self.keys().values()]
            # A class called 7 gets the key 7 or none: any other digit would mislead.
            key = next((key for key in free if key == name or not name.isdecimal()), None)
            created: int = self._database.value(
                "INSERT INTO classes (name, key) VALUES (?, ?) RETURNING id", [name, key]
            )
            self._point(name, created)
            return created

    def rename(self, old: str, new: str) -> None:
        new = _checked(new)
        with self._database.transaction():
            renamed = self.require(old)
            if self._holder(new) not in (None, renamed):
                raise InputError(f"There is a class {quoted(new)} already; merge the two, or choose another name.")
            self._database.run("UPDATE classes SET name = ? WHERE id = ?", [new, renamed])
            self._point(new, renamed)

    def merge(self, name: str, into: str) -> None:
        with self._database.transaction():
            gone, kept = self.require(name), self.require(into)
            if gone == kept:
                raise InputError(f"{quoted(name)} and {quoted(into)} are one class already.")
            both = {"gone": gone, "kept": kept}
            self._database.run("UPDATE classes SET merged_into = :kept WHERE :gone IN (id, merged_into)", both)
            self._database.run("UPDATE spellings SET class = :kept WHERE class = :gone", both)

    def _holder(self, name: str) -> int | None:
        found = self.find(name)
        current = self._database.value("SELECT name FROM classes WHERE id = ?", [found])
        return found if current is not None and fold(current) == fold(name) else None

    def _point(self, name: str, class_id: int) -> None:
        self._database.run("INSERT OR REPLACE INTO spellings (folded, class) VALUES (?, ?)", [fold(name), class_id])


def _checked(name: str) -> str:
    name = tidy(name)
    if not 0 < len(name) <= LONGEST_CLASS_NAME:
        raise InputError(f"A class name needs 1 to {LONGEST_CLASS_NAME} characters.")
    return name
