"""The page's routes."""

import io
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from fewlabel.core.errors import FewlabelError, InputError
from fewlabel.data.images import open_image
from fewlabel.project.picks import most_similar
from fewlabel.project.report import STYLE, standing_html
from fewlabel.web import guard
from fewlabel.web.desk import Desk

STATIC = Path(__file__).with_name("static")
LISTED = 50
LARGEST_SIDE = 1600
Number = Annotated[int, Field(ge=0, lt=2**62)]


class Asking(BaseModel):
    tab: Annotated[str, Field(max_length=64)]
    audit: bool = False
    showing: Number | None = None
    unsaved: list[Number] = []


class Answering(BaseModel):
    request: Annotated[str, Field(min_length=8, max_length=64)]
    row: Number
    kind: Literal["label", "later", "unusable"]
    reason: Literal["picked", "audit", "searched", "corrected"]
    class_id: Number | None = None
    class_name: str = ""  # of a new class


class Undoing(BaseModel):
    event: Number | None = None


class ClassChange(BaseModel):
    action: Literal["add", "rename", "merge"]
    name: str
    other: str = ""


def make_app(desk: Desk, token: str | None) -> FastAPI:
    app = FastAPI(openapi_url=None)  # FastAPI's own documentation pages load scripts from the internet
    workspace = desk.workspace
    identity = workspace.database.setting("identity")

    @app.middleware("http")
    async def guarded(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        response = guard.intercept(request, token, identity) or await proceed(request)
        for name, value in guard.HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @app.exception_handler(RequestValidationError)
    @app.exception_handler(FewlabelError)
    @app.exception_handler(OSError)
    def explain(_: Request, error: Exception) -> Response:
        """400 says that sending the request again is no use; 503, that it may be."""
        if isinstance(error, RequestValidationError):
            return JSONResponse({"error": "The request is malformed."}, 400)
        return JSONResponse({"error": str(error)}, 400 if isinstance(error, InputError) else 503)

    def existing(row: int) -> int:
        if not 0 <= row < len(desk.learner.vectors):
            raise InputError("There is no such item.")
        return row

    def listing(rows: list[int]) -> list[dict[str, Any]]:
        state = desk.snapshot()
        return desk.items(state, [row for row in rows if row < len(state)], short=True)

    @app.get("/api/project")
    def project() -> dict[str, Any]:
        return {"identity": identity}

    @app.post("/api/next")
    def next_items(asking: Asking) -> dict[str, Any]:
        state = desk.snapshot()
        rows = desk.next_rows(state, asking.tab, asking.audit, asking.showing, asking.unsaved)
        showing = [] if asking.showing is None else desk.items(state, [existing(asking.showing)], asking.audit)
        return desk.overview(state) | {"queue": desk.items(state, rows, asking.audit), "showing": showing}

    @app.get("/api/items")
    def items(row: Annotated[list[int], Query(max_length=200)]) -> dict[str, Any]:
        return {"items": desk.items(desk.snapshot(), list(map(existing, row)))}

    @app.post("/api/answers")
    def answer(given: Answering) -> dict[str, Any]:
        with workspace.database.transaction():
            class_id = None
            if given.kind == "label":
                class_id = workspace.classes.add(given.class_name) if given.class_id is None else given.class_id
                if class_id not in workspace.classes.successors():
                    raise InputError("There is no such class.")
            if given.reason == "audit":
                workspace.answers.offer([existing(given.row)], "audit")
            event = workspace.answers.record([(existing(given.row), given.kind, class_id)], given.reason, given.request)
        desk.learner.wake()
        return {"event": event}

    @app.post("/api/undo")
    def undo(undoing: Undoing) -> dict[str, Any]:
        row = workspace.answers.undo(undoing.event)
        desk.learner.wake()
        return desk.items(desk.snapshot(), [existing(row)])[0]

    @app.post("/api/classes")
    def change_classes(change: ClassChange) -> dict[str, Any]:
        if change.action == "add":
            workspace.classes.add(change.name)
        else:
            (workspace.classes.rename if change.action == "rename" else workspace.classes.merge)(
                change.name, change.other
            )
        desk.learner.wake()
        return desk.overview(desk.snapshot())

    @app.get("/api/history")
    def history(
        kind: str | None = None,
        class_id: Annotated[Number | None, Query()] = None,
        text: str = "",
        before: Annotated[Number | None, Query()] = None,
    ) -> dict[str, Any]:
        answers = workspace.answers.history(LISTED + 1, kind, class_id, text, before)
        return {"items": listing([each.row for each in answers[:LISTED]]), "more": len(answers) > LISTED}

    @app.get("/api/search")
    def search(
        text: Annotated[str, Query(min_length=1, max_length=500)], after: Annotated[Number | None, Query()] = None
    ) -> dict[str, Any]:
        rows = workspace.items.search(text, LISTED + 1, -1 if after is None else after)
        return {"items": listing(rows[:LISTED]), "more": len(rows) > LISTED}

    @app.get("/api/similar/{row}")
    def similar(row: int) -> dict[str, Any]:
        state = desk.snapshot()
        return {"items": listing(most_similar(state, desk.learner.vectors, existing(row), LISTED)), "more": False}

    @app.get("/api/images/{row}")
    def image(row: int, column: str, side: Annotated[int, Query(ge=16, le=LARGEST_SIDE)] = LARGEST_SIDE) -> Response:
        """Always encoded anew, so that it is upright, of a format that browsers show, and nothing but an image."""
        content = workspace.items.image(existing(row), column)
        if content is None:
            raise InputError("This item has no such image.")
        picture, encoded = open_image(content, side), io.BytesIO()
        picture.thumbnail((side, side))
        picture.save(encoded, "JPEG", quality=92, subsampling=0)
        return Response(encoded.getvalue(), media_type="image/jpeg", headers={"Cache-Control": "private, max-age=600"})

    @app.get("/api/standing")
    def standing() -> dict[str, Any]:
        return {"html": standing_html(workspace)}

    @app.get("/standing.css")
    def shared_style() -> Response:
        return FileResponse(STYLE, media_type="text/css")

    app.mount("/", StaticFiles(directory=STATIC, html=True))
    return app
