// The searchable, sortable list of items.
const ITEM_PAGE_SIZE = 25;
// By label: the sort column, and 1 for ascending or -1 for descending. Null values sort last.
const SORT_ORDERS = {
  "Most reviews": ["review_count", -1],
  "Name": ["name", 1],
  "Lowest rating": ["mean_stars", 1],
  "Highest rating": ["mean_stars", -1],
  "Falling rating": ["trend", 1],
  "Rising rating": ["trend", -1],
  "Most doubtful picks": ["doubtful_count", -1],
  "Newest review": ["last_day", -1],
};
const collator = new Intl.Collator("en", { numeric: true });

function renderTrend(trend) {
  const change = Math.abs(trend).toFixed(1);
  if (change === "0.0") return "steady";
  const outcome = Math.abs(trend) < 0.3 ? "" : trend > 0 ? "better" : "worse";
  return createElement("span", { class: outcome }, `${trend > 0 ? "+" : "−"}${change}`);
}

const ITEM_COLUMNS = {
  review_count: ["Reviews", (count) => count.toLocaleString("en")],
  mean_stars: ["Rating", (stars) => stars.toFixed(1)],
  trend: ["Rating trend", renderTrend],
  last_day: ["Newest review", formatMonth],
  doubtful_count: ["Doubtful picks", String],
};

function findMatchingItems(items) {
  const words = normalizeText(getElement("search").value).trim().split(/\s+/);
  const segment = getElement("segment").value;
  const [column, direction] = SORT_ORDERS[getElement("sort-order").value];
  const compareValues = (a, b) =>
    (a === null) - (b === null) || direction * (typeof a === "string" ? collator.compare(a, b) : a - b);
  const isExactMatch = (item) => [item.item_id, item.name].some((text) => normalizeText(text) === words.join(" "));
  return items
    .filter((item) => (!segment || item.segments.includes(segment)) && words.every((word) => item.searchText.includes(word)))
    .map((item) => ({ ...item, isExactMatch: isExactMatch(item) }))
    .sort((a, b) => b.isExactMatch - a.isExactMatch || compareValues(a[column], b[column]));
}

function showMatchingItems(items, columns) {
  const matches = findMatchingItems(items);
  const renderRow = (item) => createElement("tr", {},
    createElement("th", { scope: "row" }, createItemLink(item.item_id, item.name),
      createElement("span", { class: "soft subtitle" }, joinParts(item.segments.join(", "), item.item_id !== item.name && item.item_id))),
    columns.map(([name, [label, render]]) =>
      createElement("td", { class: "number", "data-label": label }, item[name] !== null && render(item[name]))));
  const body = createElement("tbody", {});
  const moreButton = paginateRows(body, matches, renderRow, ITEM_PAGE_SIZE);
  getElement("match-count").textContent = matches.length ? `${formatCount(matches.length, "item")}.` : "No item in this report matches.";
  setChildren(getElement("matches"), matches.length && createElement("div", { class: "card table-card" },
    createElement("table", { class: "stacks", "aria-label": "Items" },
      createElement("thead", {}, createElement("tr", {}, createElement("th", { scope: "col" }, "Item"),
        columns.map(([, [label]]) => createElement("th", { scope: "col", class: "number" }, label)))),
      body),
    moreButton));
}

function initializeItemList(items) {
  const hasValues = (column) => items.some((item) => item[column] !== null);
  const columns = Object.entries(ITEM_COLUMNS).filter(([name]) => hasValues(name));
  const segments = [...new Set(items.flatMap((item) => item.segments))].sort(collator.compare);
  setChildren(getElement("segment"), new Option("All items", ""), segments.map((name) => new Option(name, name)));
  getElement("segment").parentElement.hidden = segments.length < 2;
  setChildren(getElement("sort-order"), Object.entries(SORT_ORDERS)
    .filter(([, [column]]) => !items.length || hasValues(column)).map(([label]) => new Option(label)));
  getElement("item-form").addEventListener("input", () => showMatchingItems(items, columns));
  getElement("item-form").addEventListener("submit", (event) => {
    event.preventDefault();
    getElement("matches").querySelector("a")?.click();
  });
  showMatchingItems(items, columns);
}
