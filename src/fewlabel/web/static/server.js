// Talking to the server.

const TIMEOUT_MS = 90_000;

async function call(path, options) {
  let response;
  try {
    response = await fetch(`api/${path}`, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
  } catch {
    throw new Error("The server does not answer; is `fewlabel label` still running?");
  }
  const body = await response.json().catch(() => ({}));
  if (!response.ok) throw Object.assign(new Error(body.error ?? "The server failed."), { status: response.status });
  return body;
}

export const get = (path, query = {}) => call(`${path}?${new URLSearchParams(query)}`);

export const { identity } = await get("project");

export const post = (path, body) =>
  call(path, {
    method: "POST",
    headers: { "Content-Type": "application/json", "X-Project": identity },
    body: JSON.stringify(body),
  });

// The identity keeps one project's cached images from another's on the same port.
export const imageAddress = (row, column, side = 1200) =>
  `api/images/${row}?${new URLSearchParams({ column, side, project: identity })}`;

// crypto.randomUUID exists only on localhost and HTTPS.
export const randomId = () => Array.from(crypto.getRandomValues(new Uint32Array(4)), (n) => n.toString(36)).join("-");
