// Calls to the JSON API. A refusal is thrown with the server's message, which main.js shows.

export function url(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return given.length ? `api/${path}?${new URLSearchParams(given)}` : `api/${path}`;
}

export function get(path, query) {
  return answer(fetch(url(path, query)));
}

export function send(method, path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return answer(fetch(url(path), { method, headers, body: JSON.stringify(body) }));
}

export function upload(path, file) {
  return answer(fetch(url(path), { method: "POST", body: file }));
}

async function answer(request) {
  const response = await request.catch(() => {
    throw new Error("Can't reach rayfix. Check the network, and that `rayfix serve` is still running.");
  });
  if (response.ok) return response.json();
  const body = await response.json().catch(() => ({}));
  const message = body.error ?? `The server failed (${response.status}). See its messages.`;
  throw Object.assign(new Error(message), { status: response.status, body });
}

/** Wrap `load` so that an old answer can't overtake a newer. Calls made while it runs share one more run. */
export function oneAtATime(load) {
  let running = Promise.resolve();
  let next = null;
  return () => {
    next ??= running.then(() => {
      next = null;
      const run = load();
      running = run.catch(() => {});
      return run;
    });
    return next;
  };
}
