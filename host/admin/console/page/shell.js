// What surrounds every view: the sidebar, and the prompt for a token.

import { hasToken, useToken } from "./api.js";
import { h } from "./dom.js";
import { duration, rate } from "./format.js";
import { healthOf } from "./health.js";
import { historyOf } from "./history.js";
import { linkTo } from "./route.js";
import { callout, clipped, icon } from "./widgets.js";

/** @import { Status } from "./answers.js" */
/** @import { Tone } from "./widgets.js" */

const THEME = "reprise-theme";

/**
 * @param {Status | null} status
 * @param {string | null} current The pipeline that is shown.
 * @param {{ tone: Tone, label: string }} connection
 */
export function sidebar(status, current, connection) {
  const links = status?.pipelines.map((pipeline) => {
    const { name } = pipeline;
    const { tone, label } = healthOf(pipeline);
    return h(
      "a",
      { href: linkTo(name), "data-key": name, "aria-current": name === current && "page" },
      h(`span.dot.${tone}`, { role: "img", "aria-label": label, title: label }),
      clipped(name),
      h("small.push.number", {}, rate(historyOf(name).rate("handled"))),
    );
  });
  const overview = h(
    "a",
    { href: "#", "aria-current": !current && "page" },
    icon("grid"),
    "Overview",
  );
  const host = status && `${status.version} · up ${duration(status.now - status.started)}`;
  return h(
    "aside.sidebar",
    {},
    h("button.skip", { onclick: focusHeading }, "Skip to the content"),
    brand(),
    h("nav", { "aria-label": "Pipelines" }, overview, links),
    h(
      "footer",
      {},
      h(`span.dot.${connection.tone}`),
      h("p", {}, connection.label, h("small.clip", {}, host)),
      h(
        "button.plain.push",
        { "aria-label": "Switch between light and dark", onclick: switchTheme },
        icon("theme"),
      ),
    ),
  );
}

export function tokenPrompt() {
  const onsubmit = (/** @type {SubmitEvent & { target: HTMLFormElement }} */ event) => {
    event.preventDefault();
    useToken(/** @type {string} */ (new FormData(event.target).get("token")).trim());
    dispatchEvent(new Event("poll"));
  };
  const field = h("input", {
    name: "token",
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
    // All that a header can carry.
    pattern: "[ -~]+",
  });
  return h(
    "form.card.gate",
    { onsubmit },
    brand(),
    h(
      "p.muted",
      {},
      "This host asks for the token in its ",
      h("code", {}, "[admin]"),
      " table. It is kept until this tab closes.",
    ),
    h("label.field", {}, "Token", field),
    hasToken() && callout("bad", ["That token was not accepted."], { role: "alert" }),
    h("button.primary.accent", {}, "Open the console"),
  );
}

export function focusHeading() {
  document.querySelector("h1")?.focus({ preventScroll: true });
}

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "system";
}

/** Leaves the system's theme, or goes back to following it. */
function switchTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  if (localStorage.getItem(THEME) === other) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, other);
  applyTheme();
}

function brand() {
  const logo = h("img", { src: "console/icon.svg", alt: "", width: 26, height: 26 });
  return h("a.brand", { href: "#" }, logo, "Reprise");
}
