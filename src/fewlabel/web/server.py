"""Starting and stopping the labelling page's server."""

import mimetypes
import secrets
import socket
import threading
import webbrowser
from contextlib import suppress

import uvicorn

from fewlabel.core.errors import FewlabelError
from fewlabel.core.messages import log
from fewlabel.project import Project
from fewlabel.web.api import make_app
from fewlabel.web.desk import Desk
from fewlabel.web.guard import is_loopback
from fewlabel.web.learner import Learner

USUAL_PORT = 8765  # the same each time, so that the browser finds the answers that it could not save


def serve(project: Project, host: str, port: int | None, open_browser: bool) -> None:
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise, and modules would not load
    learner = Learner(project)
    learner.start()
    with _listen(host, port) as listener:
        token = None if is_loopback(host) else secrets.token_urlsafe(24)
        name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        address = f"http://{name}:{listener.getsockname()[1]}/" + (f"?token={token}" if token else "")
        log.info(f"Labelling {project.folder} at {address}\nPress Ctrl+C to stop.")
        if open_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        config = uvicorn.Config(make_app(Desk(learner), token), log_level="warning", proxy_headers=False, ws="none")
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
    log.info("Stopped. Bringing the model up to date...")
    learner.stop()


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None:
            return _listen(host, 0)
        raise FewlabelError(
            f"Cannot listen on {host}:{port} ({error.strerror}); choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an acknowledgement
    return listener
