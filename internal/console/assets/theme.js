// A classic script, so that the chosen theme is set before the first paint.
try {
  document.documentElement.dataset.theme = localStorage.getItem("memvigil.theme") ?? "system";
} catch {
  // Storage is blocked, so the system's preference decides.
}
