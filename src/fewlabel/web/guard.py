"""Who may talk to the server: the user's own browser, and no other web site through it."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from fastapi import Request
from fastapi.responses import JSONResponse, RedirectResponse, Response

LARGEST_REQUEST = 65_536
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def intercept(request: Request, token: str | None, identity: str) -> Response | None:
    """The response that a request gets instead of the one that it asked for, if any."""
    headers = request.headers
    host = headers.get("host", "")
    try:
        address = urlsplit(f"//{host}")
        cookie = f"fewlabel-{address.port}"  # cookies do not tell ports apart
    except ValueError:
        return _refusal(400, "The Host header is malformed.")
    # A site can point its own name at this machine (DNS rebinding), but cannot then send a loopback Host.
    if token is None and (address.username is not None or not is_loopback(address.hostname or "")):
        return _refusal(403, "Open the page at the address that `fewlabel label` printed.")
    opening = request.method == "GET" and request.scope["path"] == "/"
    foreign = headers.get("origin", f"http://{host}").partition("://")[2] != host
    if foreign or (not opening and headers.get("sec-fetch-site", "none") not in ("same-origin", "none")):
        return _refusal(403, "Other sites may not use this project.")

    if token is not None:
        if opening and _same(request.query_params.get("token", ""), token):
            response = RedirectResponse("/", 303)  # takes the token out of the address bar
            response.set_cookie(cookie, token, httponly=True, samesite="lax")
            return response
        if not _same(request.cookies.get(cookie, ""), token):
            return _refusal(401, "Open the address that `fewlabel label` printed, with its token.")

    length = headers.get("content-length", "0")
    if "transfer-encoding" in headers or not length.isdecimal() or len(length) > 9 or int(length) > LARGEST_REQUEST:
        return _refusal(413, f"A request must state its length, and be at most {LARGEST_REQUEST:,} bytes.")
    # A tab left open must not write its answers into the next project that is served on this port.
    if request.method not in ("GET", "HEAD") and headers.get("x-project") != identity:
        return _refusal(409, "This address now serves another project; reload the page.")
    return None


def _same(given: str, token: str) -> bool:
    return secrets.compare_digest(given.encode(), token.encode())


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)
