// Runs before the dashboard's own scripts, and tells the tests what it is doing.

const watch = (window.watch = { busy: 0, heard: location.href, toast: "", holding: null, held: [] });

const WRONG = [
  /`|\/api\/|=true|\b(domain|undefined|null|NaN|object Object)\b|\bsource\b(?!\.)|[a-z]_[a-z]/i,
  /(?<![\w.,-]|Version )1 (second|minute|hour|day|week|clip|score|alarm|section|machine|file|channel|training|row|note|item|time)s\b/,
  /\d\.\d{7}/,
  /\b(Input|String|List|Value|Tuple) should\b|after validation|Field required|Value error/,
];

// Nothing meant for programs may be shown. A toast is noted, since it may be gone before a slow test looks.
new MutationObserver((changes) => {
  if (location.protocol !== "http:") return; // the browser's own error page
  for (const added of changes.flatMap((change) => [...change.addedNodes])) {
    if (added.matches?.(".toast")) watch.toast = added.textContent;
    const walker = document.createTreeWalker(added, NodeFilter.SHOW_TEXT);
    for (let node = added; node; node = walker.nextNode()) {
      const ours = node instanceof Text && node.parentElement?.closest("pre, code, noscript") === null;
      if (ours && WRONG.some((wrong) => wrong.test(node.data.replace(/“.*?”/g, "")))) console.error(`Shown: ${node.data}`);
      if (node instanceof HTMLInputElement && /\d\.\d{7}/.test(node.placeholder)) console.error(`Shown: ${node.placeholder}`);
    }
  }
}).observe(document, { childList: true, subtree: true });

function after(owner, name, wrap) {
  const original = owner[name];
  owner[name] = function (...given) {
    return wrap(original.apply(this, given), ...given);
  };
}

function counted(promise) {
  watch.busy += 1;
  return promise.finally(() => (watch.busy -= 1));
}

after(Response.prototype, "json", counted);
after(Response.prototype, "blob", counted);
after(window, "fetch", async (asked, url) => {
  const response = await counted(asked);
  if (watch.holding && url.includes(watch.holding)) await new Promise((release) => watch.held.push(release));
  return response;
});

const hear = () => void (watch.heard = location.href);
after(history, "replaceState", hear);
addEventListener("hashchange", hear);

/** It has heard of its address, shows that page, and waits for no answer but those that are held. */
watch.atRest = () => !watch.busy && watch.heard === location.href && (watch.held.length > 0 || !document.querySelector("main").inert);

watch.release = () => {
  watch.holding = null;
  for (const release of watch.held.splice(0)) release();
};
