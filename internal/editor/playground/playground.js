// The playground: an editor with ghost text, and two presets explained side by side. Text from the server or the user
// enters the page only through textContent.

/** @typedef {{text: string, model: number, index: number, result: number, path: string, line: number, source: string}} Token */
/** @typedef {{name: string, milliseconds: number}} Stage */
/** @typedef {{text: string, confidence: number, tokens: Token[], stages: Stage[]}} Answer */
/** @typedef {{model: string, sessions: string[], session: string, presets: string[], preset: string}} Choices */

/**
 * @template {Element} T
 * @param {ParentNode} parent
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
function find(parent, selector, type) {
  const element = parent.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page has no ${selector}`);
  return element;
}

const code = find(document, "#code", HTMLTextAreaElement);
const mirror = find(document, "#mirror", HTMLElement);
const ghost = find(document, "#ghost", HTMLElement);
const session = find(document, "#session", HTMLSelectElement);
const path = find(document, "#path", HTMLInputElement);

/**
 * @param {string} route
 * @param {RequestInit} [options]
 * @returns {Promise<unknown>}
 */
async function call(route, options) {
  const response = await fetch(new URL(`playground/${route}`, location.origin + location.pathname), options);
  const body = await response.json();
  if (!response.ok) throw new Error(body.error.message);
  return body;
}

/**
 * @param {HTMLTableRowElement} row
 * @param {string} text
 * @param {string} [className]
 * @returns {HTMLTableCellElement}
 */
function addCell(row, text, className = "") {
  return Object.assign(row.insertCell(), { textContent: text, title: text, className });
}

/**
 * @param {HTMLTableRowElement} row
 * @param {number} value
 * @param {number} most
 * @returns {void}
 */
function addBar(row, value, most) {
  addCell(row, value.toFixed(2), "bar").style.setProperty("--share", `${(100 * value) / most}%`);
}

/** One preset's suggestion, with its reasons and its cost. */
class Panel {
  /**
   * @param {string[]} presets
   * @param {string} chosen
   */
  constructor(presets, chosen) {
    const copy = document.importNode(find(document, "#panel", HTMLTemplateElement).content, true);
    this.preset = find(copy, "select", HTMLSelectElement);
    this.summary = find(copy, ".summary", HTMLElement);
    this.suggestion = find(copy, ".suggestion", HTMLElement);
    this.tokens = find(copy, ".tokens tbody", HTMLTableSectionElement);
    this.stages = find(copy, ".stages tbody", HTMLTableSectionElement);
    this.preset.append(...presets.map((name) => new Option(name, name, false, name === chosen)));
    find(document, "#panels", HTMLElement).append(copy);
  }

  /**
   * Asks for a suggestion and shows it.
   * @param {{prefix: string, suffix: string}} cursor
   * @param {AbortSignal} signal
   * @returns {Promise<string>} its text
   */
  async update(cursor, signal) {
    const body = JSON.stringify({ ...cursor, session: session.value, path: path.value, preset: this.preset.value });
    try {
      const answer = /** @type {Answer} */ (await call("complete", { method: "POST", body, signal }));
      this.show(answer, answer.text ? `confidence ${answer.confidence.toFixed(2)}` : "nothing to suggest");
      return answer.text;
    } catch (error) {
      if (!signal.aborted) this.show({ text: "", confidence: 0, tokens: [], stages: [] }, String(error));
      return "";
    }
  }

  /**
   * @param {Answer} answer
   * @param {string} summary
   * @returns {void}
   */
  show(answer, summary) {
    this.summary.textContent = summary;
    this.suggestion.textContent = answer.text;
    this.tokens.replaceChildren();
    for (const token of answer.tokens) {
      const row = this.tokens.insertRow();
      addCell(row, token.text, "code");
      for (const probability of [token.model, token.index, token.result]) addBar(row, probability, 1);
      addCell(row, token.line ? `${token.path}:${token.line}  ${token.source.trim()}` : "", "code place");
    }
    this.stages.replaceChildren();
    const longest = Math.max(...answer.stages.map((stage) => stage.milliseconds));
    for (const stage of answer.stages) {
      const row = this.stages.insertRow();
      addCell(row, stage.name);
      addBar(row, stage.milliseconds, longest);
    }
  }
}

const choices = /** @type {Choices} */ (await call("choices"));
find(document, "#model", HTMLElement).textContent = choices.model;
session.append(...choices.sessions.map((name) => new Option(name, name, false, name === choices.session)));
const left = new Panel(choices.presets, choices.preset);
const right = new Panel(choices.presets, "none");

let asked = "";
let pending = new AbortController();

/**
 * Mirrors the text, and asks both panels again if anything has changed.
 * @returns {Promise<void>}
 */
async function refresh() {
  const cursor = { prefix: code.value.slice(0, code.selectionStart), suffix: code.value.slice(code.selectionStart) };
  const question = JSON.stringify([cursor, code.selectionEnd, session.value, path.value, left.preset.value, right.preset.value]);
  if (question === asked) return;
  asked = question;
  pending.abort();
  pending = new AbortController();
  find(mirror, "#before", HTMLElement).textContent = cursor.prefix;
  find(mirror, "#after", HTMLElement).textContent = `${cursor.suffix}\n`;
  ghost.textContent = "";
  if (code.value === "" || code.selectionStart !== code.selectionEnd) return;

  const { signal } = pending;
  const text = await left.update(cursor, signal);
  if (signal.aborted) return;
  ghost.textContent = text;
  await right.update(cursor, signal);
}

/**
 * Without a suggestion, Tab keeps its job of moving the focus.
 * @param {KeyboardEvent} event
 * @returns {void}
 */
function press(event) {
  const line = code.value.slice(0, code.selectionStart).split("\n").at(-1) ?? "";
  /** @type {Record<string, string | null | undefined>} */
  const inserts = { Tab: ghost.textContent, Enter: `\n${/^[ \t]*/.exec(line)?.[0]}` };
  const text = event.shiftKey || event.isComposing ? "" : inserts[event.key];
  if (text) {
    event.preventDefault();
    // Unlike setRangeText, this keeps the browser's undo history.
    document.execCommand("insertText", false, text);
  } else if (event.key === "Escape") {
    ghost.textContent = "";
  }
}

code.addEventListener("keydown", press);
code.addEventListener("scroll", () => mirror.scrollTo(code.scrollLeft, code.scrollTop));
for (const event of ["input", "selectionchange", "keyup", "click"]) document.addEventListener(event, refresh);
await refresh();
