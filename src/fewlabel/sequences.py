"""The Python face of sequence tasks."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self

from fewlabel import catalog
from fewlabel.core.errors import FewlabelError, InputError
from fewlabel.core.messages import counted, listed, log
from fewlabel.core.threads import is_first_process
from fewlabel.data.pairs import Lines, lines_of
from fewlabel.model import load_record, save_record
from fewlabel.neural.sequences.corpus import check_texts, choose_spelling, short_enough
from fewlabel.neural.sequences.spelling import Alphabet, Side
from fewlabel.neural.sequences.trained import SequenceWeights, train_sequences

BEAMS = 4


class SequenceModel:
    """Learns to write a target for a source from a few pairs and any unpaired texts.

    Parameters
    ----------
    method : a sequence method's name; `fewlabel methods` lists them.
    model : a Hugging Face encoder-decoder's name or folder, or "scratch"; by default it is chosen from the pairs.
    random_state : the seed.
    **settings : the method's own, and the shared ones such as `steps`, `minutes` and `prompt`.

    Attributes
    ----------
    summary_ : one line on what was learnt from.
    history_ : the named losses, fifty times a stage.
    """

    def __init__(
        self, method: str = "auto", model: str | PathLike[str] | None = None, random_state: int = 0, **settings: Any
    ) -> None:
        self.method, self.model, self.random_state, self.settings = method, model, random_state, settings
        self._trained: SequenceWeights | None = None

    def fit(self, sources: Any, targets: Any, unpaired_sources: Any = (), unpaired_targets: Any = ()) -> Self:
        """Each is a list of texts. A pair with one side empty counts as an unpaired text of the other."""
        method = catalog.find("seq", self.method)
        method.check(self.settings)
        given: dict[Side, Lines] = {"source": lines_of(sources), "target": lines_of(targets)}
        rows = _whole_pairs(*given.values())
        paired = {side: [lines.texts[row] for row in rows] for side, lines in given.items()}
        halves = sorted(set(range(len(given["source"].texts))) - set(rows))
        if halves:
            log.info(f"{counted(len(halves), 'row')} with an empty side; the other side is used as unpaired text.")
        unpaired = {
            side: list(
                dict.fromkeys(filter(None, [*(given[side].texts[row] for row in halves), *lines_of(more).texts]))
            )
            for side, more in zip(given, (unpaired_sources, unpaired_targets), strict=True)
        }
        spelling = choose_spelling(None if self.model is None else fspath(self.model), paired, unpaired)
        if isinstance(spelling, Alphabet) and (self.settings.get("prompt") or self.settings.get("reverse_prompt")):
            raise InputError("A model from scratch takes no prompt; leave it out, or name a pretrained model.")
        for side, lines in given.items():
            check_texts(spelling, paired[side], side, lambda at, lines=lines: lines.where(rows[at]))  # type: ignore[misc]
            unpaired[side] = short_enough(spelling, unpaired[side], side)
        pairs = list(zip(*paired.values(), strict=True))
        return self._adopt(
            train_sequences(method.name, method.function, pairs, unpaired, spelling, self.settings, self.random_state)
        )

    def predict(self, sources: Any, beams: int = BEAMS) -> list[str]:
        """A target for each source, in order. An empty source gets an empty one."""
        trained, lines = self._fitted(), lines_of(sources)
        if beams < 1:
            raise InputError(f"beams must be at least 1, not {beams}.")
        check_texts(trained.spelling, lines.texts, "source", lines.where)
        distinct = list(dict.fromkeys(filter(None, lines.texts)))
        written, unfinished = trained.transducer.write_all(distinct, beams) if distinct else ([], [])
        if unfinished:
            places = listed((lines.where(lines.texts.index(distinct[at])) for at in unfinished), 3)
            log.warning(f"{counted(len(unfinished), 'prediction')} did not end, and stopped at the limit ({places}).")
        made = dict(zip(distinct, written, strict=True))
        return [made.get(text, "") for text in lines.texts]

    def evaluate(self, sources: Any, targets: Any, beams: int = BEAMS) -> dict[str, Any]:
        """`exact_match`, `error_rate`, `chrf` and `bleu` in %, the error rate's `unit`, and the `rows` scored."""
        from fewlabel.neural.sequences.rewards import scores

        spelling, given, wanted = self._fitted().spelling, lines_of(sources), lines_of(targets)
        rows = _whole_pairs(given, wanted)
        if len(rows) < len(given.texts):
            log.warning(f"{counted(len(given.texts) - len(rows), 'row')} with an empty side not scored.")
        predictions = self.predict(given, beams)
        unit = (
            "word" if not isinstance(spelling, Alphabet) else "symbol" if "target" in spelling.spaced else "character"
        )
        figures = scores(
            [predictions[row] for row in rows],
            [wanted.texts[row] for row in rows],
            list if unit == "character" else str.split,
        )
        return figures | {"unit": unit, "rows": len(rows)}

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, without pickle, that `fewlabel.load` opens. A reward function is no part of it."""
        trained = self._fitted()
        plain = {name: value for name, value in self.settings.items() if isinstance(value, str | int | float)}
        origin = {"method": self.method, "model": self.model and fspath(self.model), "random_state": self.random_state}
        if is_first_process():
            save_record(replace(trained, notes=trained.notes | {"settings": origin | plain}), Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        trained = load_record(Path(path))
        if not isinstance(trained, SequenceWeights):
            raise InputError(f"{path} holds a classifier, not a sequence model; use `fewlabel predict`.")
        return cls.of(trained)

    @classmethod
    def of(cls, trained: SequenceWeights) -> Self:
        return cls(**trained.notes["settings"])._adopt(trained)

    def _adopt(self, trained: SequenceWeights) -> Self:
        self._trained, self.summary_, self.history_ = trained, trained.summary, trained.notes["history"]
        return self

    def _fitted(self) -> SequenceWeights:
        if self._trained is None:
            raise FewlabelError("This SequenceModel is not trained yet; call `fit` first.")
        return self._trained


def _whole_pairs(sources: Lines, targets: Lines) -> Sequence[int]:
    if len(sources.texts) != len(targets.texts):
        raise InputError(
            f"There are {len(sources.texts):,} sources and {len(targets.texts):,} targets; give one of each a row."
        )
    rows = [row for row, pair in enumerate(zip(sources.texts, targets.texts, strict=True)) if all(pair)]
    if not rows:
        raise InputError("No row has both a source and a target; fill some in.")
    return rows
