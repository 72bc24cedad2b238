"""All that the command line does. Heavy libraries are imported by the methods that need them."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewlabel.core.errors import InputError
from fewlabel.core.messages import counted, log, quoted
from fewlabel.core.threads import is_first_process
from fewlabel.project.assessment import stored_assessment
from fewlabel.project.audit import safe_threshold
from fewlabel.project.standing import standing
from fewlabel.project.workspace import Workspace

if TYPE_CHECKING:
    import polars as pl

    from fewlabel.data.table import Table
    from fewlabel.encode.inputs import EncoderNames

PathName = str | PathLike[str]


class Project:
    """A folder that holds a pool of items, their labels and a model.

    >>> project = Project.init("tickets", "tickets.csv")
    >>> project.pick(40, "batch.csv")  # fill in its `label` column, then
    >>> project.import_labels("batch.csv")
    >>> project.train()
    >>> project.predict(output="predictions.csv")

    Wherever a method takes `data`, that is a file, a folder of images, a data frame, a list or an array.
    """

    def __init__(self, folder: PathName) -> None:
        """Open an existing project."""
        self.folder = Path(folder)
        self.workspace = Workspace(self.folder)

    @classmethod
    def init(
        cls,
        folder: PathName,
        data: Any,
        inputs: str | Sequence[str] = (),
        label: str | None = None,
        id: str | None = None,
        encoder: "EncoderNames" = None,
        encoding: str | None = None,
        ignore_labels: bool = False,
        ray: str | None = None,
    ) -> "Project":
        """Make a project and encode its items. `inputs`, `label` and `id` name columns.

        With `ray`, a cluster's address, `data` is a folder of Parquet files, of which the project holds a sample.
        """
        from fewlabel.data.objects import table_of
        from fewlabel.encode.inputs import encoder_names
        from fewlabel.project import intake

        inputs = [inputs] if isinstance(inputs, str) else inputs

        def make(table: "Table") -> Workspace:
            return intake.create(Path(folder), table, inputs, label, id, encoder_names(encoder), not ignore_labels)

        if ray:
            from fewlabel.project.cluster import sample

            workspace = sample.create(ray, data, None if ignore_labels else label or "label", id, make)
        else:
            workspace = make(table_of(data, encoding, [*inputs, *filter(None, (label, id))]))
        workspace.database.close()
        project = cls(folder)
        project._encode()
        return project

    def add(self, data: Any, encoding: str | None = None, ignore_labels: bool = False) -> int:
        """Add items, and return how many were new."""
        from fewlabel.project import intake

        added = intake.extend(self.workspace, self._read(data, encoding), not ignore_labels)
        self._encode()
        return added

    def pick(
        self,
        n: int = 40,
        output: PathName | None = None,
        method: str = "auto",
        seed: int = 0,
        *,
        audit: bool = False,
        fresh: bool = False,
        exact: bool = False,
        format: str | None = None,
        ray: str | None = None,
        **settings: Any,
    ) -> "pl.DataFrame":
        """The next `n` items to label: `id`, the input and an empty `label`.

        Items picked before and still unanswered come first, unless `fresh`. With `audit`, the items are drawn at
        random, and their labels will measure the model instead of training it. `format` is "label-studio" (the default
        for a .json file), "doccano" or "prodigy". With `ray`, the picks come from the whole pool that `init` sampled.
        """
        from fewlabel.data.write import write_table
        from fewlabel.project.batches import batch_frame, check_nothing_to_lose
        from fewlabel.project.interchange import BATCH_FORMATS, choose_format, write_tasks
        from fewlabel.project.picks import Picker, fresh_picks, next_audit
        from fewlabel.project.vectors import pool_vectors

        if n < 1:
            raise InputError(f"Pick at least 1 item, not {n}.")
        path = None if output is None else Path(output)
        if path:
            format = choose_format(format, path, BATCH_FORMATS)
            check_nothing_to_lose(self.workspace, path)
        vectors = pool_vectors(self.workspace)
        state = self.workspace.snapshot(len(vectors))
        if audit:
            rows = next_audit(state, n)
        else:
            again = [] if fresh else state.waiting[:n]
            if again:
                log.info(f"Offering {counted(len(again), 'unanswered item')} again; --fresh picks anew.")
            picker = Picker(method, settings, seed, exact)
            if ray:
                from fewlabel.project.cluster.greedi import picks_on_ray

                rows = again + picks_on_ray(ray, self.workspace, state, n - len(again), again, picker)
                state = self.workspace.snapshot()
            else:
                rows = again + fresh_picks(self.workspace, state, vectors, n - len(again), again, picker)
        if len(rows) < n:
            log.info(f"Only {counted(len(rows), 'item')} left to label.")
        frame = batch_frame(self.workspace, rows, path if format == "table" else None)
        with self.workspace.database.transaction():
            if fresh and not audit:
                self.workspace.answers.withdraw(state.waiting)
            self.workspace.answers.offer(rows, "audit" if audit else "picked")
            if path and format == "table":
                write_table(frame, path)
            elif path and format:  # a suggestion would sway an audit's answers
                write_tasks(self.workspace, state, rows, path, format, guessed=not audit)
        return frame

    def import_labels(self, data: Any, encoding: str | None = None) -> int:
        """Store the labels of a filled-in batch, or of a dict from id to class. Returns how many were new."""
        from fewlabel.project.batches import read_batch, record_labels, record_skips

        if isinstance(data, Mapping) and not isinstance(data.get("label"), list):
            data = {"id": list(data), "label": list(data.values())}
        labels, skips = read_batch(self.workspace, self._read(data, encoding))
        with self.workspace.database.transaction():
            news = record_labels(self.workspace, labels)
            record_skips(self.workspace, skips)
        if not labels and not skips:
            log.warning("No row has a label; fill in the `label` column and save the file.")
        self._encode_class_names()
        return news

    def train(
        self, method: str = "auto", seed: int = 0, *, finetune: bool = False, related: Any = (), **settings: Any
    ) -> str:
        """Fit and save a model. Returns one line on what it learnt from and what it chose.

        `related` is for "multi-task": other label columns' names, or files or frames with a `label` column.
        """
        from fewlabel.project.training import train
        from fewlabel.project.vectors import pool_vectors

        vectors = pool_vectors(self.workspace)
        related = related if isinstance(related, list | tuple) else [related]
        state = self.workspace.snapshot(len(vectors))
        model = train(self.workspace, state, vectors, method, settings, seed, finetune, related)
        if is_first_process() and (assessment := stored_assessment(self.workspace, state)) and assessment.shift:
            log.warning(assessment.shift)
        return model.summary

    def predict(
        self,
        data: Any = None,
        output: PathName | None = None,
        max_error: float | None = None,
        encoding: str | None = None,
    ) -> "pl.DataFrame":
        """Every row of `data` (by default, the project's items) in its order, plus `prediction` and `confidence`.

        With `max_error`, such as 0.05, `accepted` marks the rows among which the error rate is at most that.
        """
        from fewlabel.data.write import check_writable, write_table
        from fewlabel.project.predictions import finished, predict_pool, predict_table
        from fewlabel.project.training import current_model, named_as_now

        if output is not None:
            check_writable(Path(output))
        state = self.workspace.snapshot()
        model = current_model(self.workspace, state)
        threshold = None if max_error is None else safe_threshold(self.workspace, state, max_error)
        if data is None:
            if pool := self.workspace.large_pool:
                log.info(f"These are the project's own items; with --ray, all of {pool['data']} is predicted.")
            frame = predict_pool(self.workspace, state, model)
        else:
            model, table = named_as_now(self.workspace, state, model), self._read(data, encoding)
            assert model.encoder is not None
            encoded = model.encoder.encode(model.encoder.align(table))
            frame = predict_table(model, table, encoded, self.workspace.layout["id"])
        frame = finished(frame, threshold)
        if output is not None:
            write_table(frame, Path(output))
        return frame

    def predict_on_ray(
        self, address: str, output: PathName, data: PathName | None = None, max_error: float | None = None
    ) -> int:
        """As `predict`, for a folder of Parquet files (by default, the one given to `init`). Returns the row count.

        `output` is a new folder, which gets Parquet files in the rows' order, or a file if they fit in memory.
        """
        from fewlabel.project.cluster.predicting import predict_on_ray
        from fewlabel.project.training import current_model, named_as_now

        state = self.workspace.snapshot()
        model = named_as_now(self.workspace, state, current_model(self.workspace, state))
        threshold = None if max_error is None else safe_threshold(self.workspace, state, max_error)
        return predict_on_ray(address, self.workspace, model, data, Path(output), threshold)

    def export(self, output: PathName, format: str | None = None) -> str:
        """Write the labelled items, or the model for ONNX Runtime. Returns one line on what was written.

        `format` is "table", "label-studio", "doccano", "prodigy", "huggingface", "imagefolder" or "onnx". By default a
        .json file is Label Studio's, any other file a table, and a folder the model.
        """
        from fewlabel.project.interchange import LABEL_FORMATS, choose_format, export_labels

        path = Path(output)
        if (format := choose_format(format, path, (*LABEL_FORMATS, "onnx"))) != "onnx":
            return counted(export_labels(self.workspace, path, format), "labelled item")
        from fewlabel.project.training import export_current_model

        return export_current_model(self.workspace, path)

    def status(self) -> dict[str, Any]:
        """Counts, coverage, and what is known about the model; `findings` says it in sentences."""
        state = self.workspace.snapshot()
        encoded = self.workspace.stored_vectors(len(state)) is not None
        return standing(self.workspace, state, stored_assessment(self.workspace, state) if encoded else None)

    def report(self, output: PathName) -> None:
        """Write the status, with per-class figures and a map of the pool, as one self-contained HTML file."""
        from fewlabel.project.report import write_report

        write_report(self.workspace, Path(output))

    def labels(self) -> dict[str, str]:
        """Each labelled item's class, by id."""
        return self.workspace.labels()

    def history(self, most: int = 50, class_name: str | None = None, text: str = "") -> list[dict[str, Any]]:
        """The newest answers, optionally of one class or of items that hold a text. To correct one, label it again."""
        class_id = None if class_name is None else self.workspace.classes.require(class_name)
        answers, names = self.workspace.answers.history(most, None, class_id, text), self.workspace.classes.names()
        return [
            {
                "id": id_,
                "answer": each.kind,
                "label": names.get(each.class_id or 0),
                "reason": each.reason,
                "time": each.time,
            }
            for id_, each in zip(self.workspace.items.ids(each.row for each in answers), answers, strict=True)
        ]

    def skip(self, id: object, unusable: bool = False) -> None:
        """Put an item off until later, or leave it out for good."""
        rows = self.workspace.items.rows_of([str(id)])
        if not rows:
            raise InputError(f"No item has the id {quoted(id)}.")
        self.workspace.answers.record([(rows[str(id)], "unusable" if unusable else "later", None)], "picked")

    def undo(self) -> str:
        """Take back the newest label or skip, and return its item's id."""
        return self.workspace.items.ids([self.workspace.answers.undo()])[0]

    def add_class(self, name: str) -> None:
        self.workspace.classes.add(name)

    def rename_class(self, old: str, new: str) -> None:
        self.workspace.classes.rename(old, new)

    def merge_class(self, name: str, into: str) -> None:
        self.workspace.classes.merge(name, into)

    def _read(self, data: Any, encoding: str | None) -> "Table":
        from fewlabel.data.objects import table_of

        return table_of(data, encoding, self.workspace.layout["columns"])

    def _encode(self) -> None:
        from fewlabel.project.vectors import pool_vectors

        pool_vectors(self.workspace)
        self._encode_class_names()

    def _encode_class_names(self) -> None:
        """Now, so that `pick` and `train` need not load a network."""
        from fewlabel.project.vectors import name_vectors

        state = self.workspace.snapshot()
        name_vectors(self.workspace, [state.names[class_id] for class_id in state.training[0]])
