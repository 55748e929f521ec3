// Finding dead letters: by filter, then by group, then one by one.

import { Latest, pathOf } from "./api.js";
import { h, redraw } from "./dom.js";
import { count, plural } from "./format.js";
import { keyOf, letterView } from "./letter.js";
import { Replays } from "./replay.js";
import { badge, callout, card, clipped, empty, icon, moment, table } from "./widgets.js";

/** @import { Filter, Group, Letter, Listing } from "./answers.js" */

const HOUR_MS = 3_600_000;
const PERIODS = {
  "Any time": 0,
  "Last hour": HOUR_MS,
  "Last 24 hours": 24 * HOUR_MS,
  "Last 7 days": 168 * HOUR_MS,
};
const FIRST_GROUPS = 20;

export class DeadLetters {
  /** @type {Latest<Listing>} */
  #listing = new Latest();
  /** @type {Latest<{ letters: Letter[] }>} */
  #newest = new Latest();
  /** What the form holds, which counts from when it is sent. */
  #form = { text: "", key: "", period: "Any time", closed: false };
  /** @type {Filter} */
  #filter = {};
  /** @type {Group | null} */
  #group = null;
  /** @type {string | null} */
  #letter = null;
  #groupsShown = FIRST_GROUPS;
  #replays;

  /** @param {string} pipeline */
  constructor(pipeline) {
    this.pipeline = pipeline;
    this.#replays = new Replays(pipeline, () => {
      this.#load();
    });
  }

  /**
   * A search reads the whole topic, so it is not repeated while the tab stays open.
   * @param {{ isEntered: boolean }} options
   */
  poll({ isEntered }) {
    if (isEntered) this.#load();
    this.#replays.poll();
  }

  /** @param {number} now */
  view(now) {
    const listing = this.#listing.answer;
    const groups = listing?.groups ?? [];
    const totals =
      listing &&
      `${count(listing.open)} open · ${count(listing.replayed)} replayed · ${count(listing.resolved)} resolved`;
    const errors = new Set([this.#listing.error, this.#newest.error].flatMap((it) => it ?? []));
    return [
      this.#replays.view(now),
      errors.size > 0 && callout("bad", [...errors], { "data-key": "errors" }),
      card(
        "Dead letters",
        h("span.muted", { role: "status" }, this.#listing.isLoading ? "Reading…" : totals),
        this.#searchForm(now),
        listing && (groups.length ? this.#groups(groups, now) : this.#nothing(listing)),
      ),
      groups.length > 0 && this.#letters(groups, now),
    ];
  }

  #load() {
    this.#group = this.#listing.answer = this.#newest.answer = null;
    void this.#listing.load(pathOf(this.pipeline, "letters/groups", this.#filter));
    this.#choose(null);
  }

  /** @param {Group | null} group */
  #choose(group) {
    this.#group = group;
    this.#letter = null;
    void this.#newest.load(pathOf(this.pipeline, "letters", this.#chosen()));
    redraw();
  }

  /** @returns {Filter} */
  #chosen() {
    return {
      ...this.#filter,
      kind: this.#group?.kind ?? undefined,
      reason: this.#group?.reason ?? undefined,
    };
  }

  /** @param {number} now */
  #searchForm(now) {
    const form = this.#form;
    const search = () => {
      const period = new Map(Object.entries(PERIODS)).get(form.period);
      this.#filter = {
        text: form.text || undefined,
        key: form.key || undefined,
        since: period ? now - period : undefined,
        closed: form.closed,
      };
      this.#load();
    };
    const field = (/** @type {"text" | "key"} */ name, /** @type {string} */ label) =>
      h("input", {
        type: "search",
        value: form[name],
        placeholder: label,
        "aria-label": label,
        oninput: (/** @type {{ target: HTMLInputElement }} */ { target }) => {
          form[name] = target.value;
        },
      });
    const period = h(
      "select",
      {
        "aria-label": "Period",
        oninput: (/** @type {{ target: HTMLSelectElement }} */ { target }) => {
          form.period = target.value;
          search();
        },
      },
      Object.keys(PERIODS).map((name) => h("option", { selected: name === form.period }, name)),
    );
    const closed = h("input", {
      type: "checkbox",
      checked: form.closed,
      oninput: () => {
        form.closed = !form.closed;
        search();
      },
    });
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      search();
    };
    return h(
      "form.row.filters",
      { role: "search", onsubmit },
      field("text", "Text"),
      field("key", "Key"),
      period,
      h("label.row", {}, closed, "Also replayed and resolved"),
      h("button", {}, icon("search"), "Search"),
    );
  }

  /** @param {Listing} listing */
  #nothing({ topics, replayed, resolved }) {
    const { text, key, since } = this.#filter;
    const where = topics.join(", ");
    if (replayed + resolved) {
      return empty("check", "No open dead letters", "Each has been replayed or resolved.");
    }
    return (text ?? key ?? since)
      ? empty("search", "Nothing found", `No letter of this group on ${where} matches.`)
      : empty("check", "No dead letters", `This group has none on ${where}.`);
  }

  /**
   * @param {Group[]} groups
   * @param {number} now
   */
  #groups(groups, now) {
    const choice = (/** @type {Group} */ group) => {
      // What is left over after the first thousand reasons has no filter of its own.
      if (group.reason === null) return h("span.muted", {}, "other reasons");
      const isChosen = group === this.#group;
      const onclick = () => {
        this.#choose(isChosen ? null : group);
      };
      const label = clipped(group.reason || "no reason given");
      return h("button.stretch", { "aria-pressed": String(isChosen), onclick }, label);
    };
    const list = table(
      groups.slice(0, this.#groupsShown),
      (it) => JSON.stringify([it.kind, it.reason]),
      [
        {
          title: "Kind",
          width: "medium",
          cell: (it) => badge(it.open ? "bad" : "quiet", it.kind ?? "other kinds"),
        },
        { title: "Reason", cell: choice },
        { title: "Open", width: "slim", isNumber: true, cell: (it) => count(it.open) },
        { title: "First", width: "medium", isNumber: true, cell: (it) => moment(it.first, now) },
        { title: "Last", width: "medium", isNumber: true, cell: (it) => moment(it.last, now) },
      ],
    );
    const more = () => {
      this.#groupsShown *= 4;
      redraw();
    };
    const footer = h(
      "footer.row",
      {},
      `The largest ${count(this.#groupsShown)} of ${plural(groups.length, "group")}`,
      h("button.plain.push", { onclick: more }, "Show more"),
    );
    return [list, groups.length > this.#groupsShown && footer];
  }

  /**
   * @param {Group[]} groups
   * @param {number} now
   */
  #letters(groups, now) {
    const chosen = this.#group ? [this.#group] : groups;
    const open = chosen.reduce((all, it) => all + it.open, 0);
    // Letters that came after the listing have not been seen, so they are left alone.
    const filter = { ...this.#chosen(), until: Math.max(...chosen.map((it) => it.last)) + 1 };
    const ungrouped = Boolean(this.#listing.answer?.ungrouped);
    const letters = this.#newest.answer?.letters ?? [];
    const current = letters.find((it) => it.letter === this.#letter) ?? letters[0];
    const entry = (/** @type {Letter} */ letter) => {
      const onclick = () => {
        this.#letter = letter.letter;
        redraw();
      };
      const button = h(
        "button",
        {
          "aria-current": letter === current && "true",
          tabindex: letter === current ? 0 : -1,
          onclick,
        },
        keyOf(letter),
        h("small", {}, moment(letter.written, now)),
        clipped(`${letter.kind}: ${letter.reason}`, "small"),
        letter.state !== "open" && badge("good", letter.state),
      );
      return h("li", { "data-key": letter.letter }, button);
    };
    const alone = (/** @type {Letter} */ { letter, state, group }) =>
      state === "open" &&
      this.#replays.buttons("this one", { filter: { letter }, open: 1, ungrouped: group === null });
    return card(
      "Newest letters",
      [
        this.#group &&
          clipped(`${this.#group.kind ?? ""}: ${this.#group.reason ?? ""}`, "span.muted.chosen"),
        open > 0 &&
          h("div.row.many", {}, this.#replays.buttons(count(open), { filter, open, ungrouped })),
      ],
      current &&
        h(
          "div.browser",
          { "aria-busy": String(this.#newest.isLoading) },
          h("ul", { onkeydown: followArrows }, letters.map(entry)),
          letterView(current, alone(current)),
        ),
    );
  }
}

/** @param {KeyboardEvent & { target: Element }} event */
function followArrows(event) {
  const entry = event.target.closest("li");
  const next = { ArrowDown: entry?.nextElementSibling, ArrowUp: entry?.previousElementSibling }[
    event.key
  ];
  const button = next?.querySelector("button");
  if (!button) return;
  event.preventDefault();
  button.focus();
  button.click();
}
