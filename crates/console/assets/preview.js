// @ts-check
/// <reference lib="dom" />
/// <reference lib="dom.iterable" />
// Updates the schedule preview when the editor's form changes. The server renders and escapes the HTML.

const DEBOUNCE_MILLISECONDS = 200;

const form = /** @type {HTMLFormElement} */ (document.getElementById("editor"));
const preview = /** @type {HTMLElement} */ (document.getElementById("preview"));
let abortController = new AbortController();

/** @param {AbortSignal} signal Aborted when the form changes again. */
async function updatePreview(signal) {
  const body = new URLSearchParams();
  for (const [name, value] of new FormData(form)) {
    if (name !== "command") body.append(name, String(value));
  }
  try {
    const response = await fetch("/jobs/preview", {
      method: "POST",
      body,
      signal,
    });
    if (response.redirected) {
      preview.textContent =
        "Your login has ended. Copy your work, then log in.";
    } else if (response.ok) {
      preview.innerHTML = await response.text();
    } else {
      preview.textContent = `There is no preview: ${response.statusText}.`;
    }
  } catch {
    if (!signal.aborted) preview.textContent = "The console cannot be reached.";
  }
}

form.addEventListener("input", () => {
  abortController.abort();
  abortController = new AbortController();
  setTimeout(updatePreview, DEBOUNCE_MILLISECONDS, abortController.signal);
});
