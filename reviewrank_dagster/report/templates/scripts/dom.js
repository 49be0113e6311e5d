"use strict";
// DOM and formatting helpers. Data reaches the page only as text nodes and attribute values, never as markup.
const SVG_TAGS = new Set(["svg", "line", "circle", "text", "title"]);
const DAY_MILLISECONDS = 86_400_000;
const getElement = (id) => document.getElementById(id);
const normalizeText = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const formatMonth = (day) =>
  new Date(day * DAY_MILLISECONDS).toLocaleDateString("en", { month: "short", year: "numeric", timeZone: "UTC" });
const joinParts = (...parts) => parts.filter(Boolean).join(" · ");

// Function values in `attributes` are event listeners. Falsy children are skipped.
function createElement(tag, attributes, ...children) {
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  setChildren(element, ...children);
  return element;
}

function setChildren(element, ...children) {
  element.replaceChildren(...children.flat().filter(Boolean));
}

// Buttons of which one is pressed. `options` maps a value to its label; `onSelect` is also called for `initialValue`.
function createToggleButtons(options, initialValue, onSelect) {
  const buttons = new Map(Object.entries(options).map(([value, label]) =>
    [value, createElement("button", { type: "button", click: () => selectValue(value) }, label)]));
  function selectValue(selectedValue) {
    for (const [value, button] of buttons) button.setAttribute("aria-pressed", value === selectedValue);
    onSelect(selectedValue);
  }
  selectValue(initialValue);
  return [...buttons.values()];
}

// Appends `pageSize` rows to `parent`, and returns a button that appends the next page and focuses its first link.
function paginateRows(parent, rows, renderRow, pageSize) {
  const button = createElement("button", { type: "button", click: () => appendPage()[0].querySelector("a").focus() });
  function appendPage() {
    const elements = rows.slice(parent.children.length, parent.children.length + pageSize).map(renderRow);
    parent.append(...elements);
    const remainingCount = rows.length - parent.children.length;
    button.textContent = `Show ${Math.min(remainingCount, pageSize)} more`;
    button.hidden = !remainingCount;
    return elements;
  }
  appendPage();
  return button;
}

// navigator.clipboard is undefined over plain HTTP, so this uses execCommand.
function createCopyButton(label, getText) {
  const button = createElement("button", { type: "button", "aria-live": "polite", click: copyText }, label);
  function copyText() {
    const field = createElement("textarea", { class: "offscreen", readonly: "" }, getText());
    button.after(field);
    field.select();
    button.textContent = document.execCommand("copy") ? "Copied" : "Copy failed";
    field.remove();
    button.focus();
    setTimeout(() => { button.textContent = label; }, 2000);
  }
  return button;
}
