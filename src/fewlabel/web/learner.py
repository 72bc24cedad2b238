"""Picking and training behind the page, so that the user never waits for either."""

import threading
from collections.abc import Callable

from fewlabel.core.errors import FewlabelError
from fewlabel.core.messages import log
from fewlabel.fitting import fit
from fewlabel.model import Model
from fewlabel.project import Project
from fewlabel.project.material import material_of
from fewlabel.project.picks import fresh_picks
from fewlabel.project.training import origin, train
from fewlabel.project.vectors import pool_vectors
from fewlabel.project.workspace import Snapshot

PICKS_AHEAD = 16
POLL_SECONDS = 1.0  # the command line may be changing the project too


class Learner:
    def __init__(self, project: Project) -> None:
        self.workspace = project.workspace
        self.vectors = pool_vectors(self.workspace)
        self.picks: list[int] = []
        self.in_hand: Callable[[], list[int]] = list  # the rows on screen or about to be
        self.model: Model | None = None
        self.working = False
        self.failure: str | None = None
        self._done: tuple[object, int | None] = None, None  # the labels and the saved model, as last seen
        self._wake, self._stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="learner", daemon=True)

    def start(self) -> None:
        """The first picks are ready before the page is."""
        self._pick(self.workspace.snapshot(len(self.vectors)))
        self._thread.start()

    def stop(self) -> None:
        """Finish the round in hand, so that the saved model knows every label."""
        self._stop.set()
        self._wake.set()
        self._thread.join()

    def wake(self) -> None:
        self._wake.set()

    def _run(self) -> None:
        while True:
            last = self._stop.is_set()
            self._wake.clear()
            try:
                self._catch_up(picking=not last)
            except (FewlabelError, OSError) as error:
                self.failure = str(error)
            except Exception as error:  # labelling must go on whatever happens here
                log.exception(f"Learning failed: {error!r}")
                self.failure = repr(error)
            self.working = False
            if last:
                return
            self._wake.wait(POLL_SECONDS)

    def _pick(self, state: Snapshot) -> None:
        """Rows that are about to be answered count as covered, or their neighbours would be picked to follow them."""
        coming = [row for row in dict.fromkeys([*state.waiting, *self.in_hand()]) if row not in state.answers]
        self.picks = coming + fresh_picks(self.workspace, state, self.vectors, PICKS_AHEAD, coming)

    def _catch_up(self, picking: bool) -> None:
        workspace = self.workspace
        saved = workspace.model_path.stat().st_mtime_ns if workspace.model_path.exists() else None
        labels = workspace.answers.last_event(), len(workspace.items), workspace.classes.names()
        if (labels, saved) == self._done:
            return
        relabelled = labels != self._done[0]  # a newly saved model alone, such as our own, needs no new picks
        self._done, self.working, self.failure = (labels, saved), True, None
        self.vectors = vectors = pool_vectors(workspace)
        state = workspace.snapshot(len(vectors))
        if picking and relabelled:
            self._pick(state)
        model = Model.load(workspace.model_path) if saved else None
        if len(state.training[0]) == 0:
            model = None
        elif model is None:
            model = train(workspace, state, vectors, "auto", {}, 0)
        elif model.took_steps:  # too slow to train after each label, and too dear to overwrite
            model = fit(material_of(workspace, state, vectors)).with_origin({}, 0, False, **origin(state))
        elif (model.notes["labels"], model.notes["items"]) != (state.training_digest, len(state)):
            model = train(workspace, state, vectors, model.method, model.notes["settings"], model.notes["seed"])
        self.model = model
