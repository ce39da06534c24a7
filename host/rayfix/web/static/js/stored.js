// What this browser remembers. Inside another site's dashboard it may refuse to, and then that lasts until a reload.
export const stored = (() => {
  try {
    return localStorage;
  } catch {
    return {};
  }
})();
