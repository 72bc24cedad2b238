"""Paraphrases as a perturbation: made by translating there and back, or read from the user's file."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from fewlabel.core.errors import InputError
from fewlabel.core.messages import counted, log, progress_bar
from fewlabel.core.noise import Perturbation
from fewlabel.core.records import fingerprint
from fewlabel.data.read import read_table
from fewlabel.encode.hub import Checkpoint
from fewlabel.encode.parts import joined_text

LONGEST_SENTENCE = 60  # words; a longer one is translated in pieces
CHUNK = 64


def back_translation(
    pool: Sequence[str],
    there: str = "google-t5/t5-small",
    back: str = "google/flan-t5-small",
    temperature: float = 0.8,
    copies: int = 1,
    language: str = "English",
    via: str = "German",
    cache: str | None = None,
) -> Perturbation:
    """Sentence by sentence, sampled, made once and cached. `language` and `via` word the prompt of a T5 model."""
    from huggingface_hub import cached_assets_path

    models = Checkpoint.find(there), Checkpoint.find(back)
    folder = Path(cache) if cache else cached_assets_path("fewlabel")
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"translations-{fingerprint([models, temperature, language, via])}.db"
    wanted = {(sentence, copy) for text in pool for sentence in sentences(text) for copy in range(copies)}
    with closing(sqlite3.connect(path, timeout=60)) as database:
        database.execute("CREATE TABLE IF NOT EXISTS made (sentence, copy, paraphrase, PRIMARY KEY (sentence, copy))")
        made = {(sentence, copy): result for sentence, copy, result in database.execute("SELECT * FROM made")}
        if missing := sorted(wanted - made.keys(), key=lambda key: (len(key[0]), key)):
            from fewlabel.augment.translator import Translator

            outward = Translator(models[0], language, via, temperature)
            homeward = Translator(models[1], via, language, temperature)
            with progress_bar("Back-translating", len(missing), "sentence") as bar:
                for start in range(0, len(missing), CHUNK):
                    keys = missing[start : start + CHUNK]
                    seed = int(fingerprint(keys)[:8], 16)  # so that an interrupted run goes on to the same result
                    results = homeward(outward([sentence for sentence, _ in keys], seed), seed)
                    made |= {key: result.strip() or key[0] for key, result in zip(keys, results, strict=True)}
                    with database:
                        database.executemany("REPLACE INTO made VALUES (?, ?, ?)", [(*key, made[key]) for key in keys])
                    bar.update(len(keys))
    return _drawing_from(
        {text: [" ".join(made[each, copy] for each in sentences(text)) for copy in range(copies)] for text in pool}
    )


def paraphrases(pool: Sequence[str], file: str = "paraphrases.csv") -> Perturbation:
    """From a table with the columns `text` and `paraphrase`. A text may have several rows."""
    table = read_table(Path(file), None, ["text", "paraphrase"])
    versions = defaultdict(list)
    for text, version in zip(joined_text(table, ["text"]), joined_text(table, ["paraphrase"]), strict=True):
        if text and version:
            versions[text].append(version)
    lacking = sum(text not in versions for text in pool)
    if lacking == len(pool):
        raise InputError(f"{file} has a paraphrase for none of the texts; its `text` column must hold them whole.")
    if lacking:
        log.warning(f"{file} has no paraphrase for {counted(lacking, 'text')}; those stay as they are.")
    return _drawing_from(versions)


def sentences(text: str) -> list[str]:
    pieces = (sentence.split() for sentence in re.split(r"(?<=[.!?。])\s+", text))
    return [
        " ".join(words[start : start + LONGEST_SENTENCE])
        for words in pieces
        for start in range(0, len(words), LONGEST_SENTENCE)
    ]


def _drawing_from(versions: Mapping[str, Sequence[str]]) -> Perturbation:
    return lambda texts, rng: [
        versions[text][int(rng.integers(len(versions[text])))] if text in versions else text for text in texts
    ]
