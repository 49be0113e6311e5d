// Shows the page that the URL's fragment names: `#PAGE`, or `#item=ID` with a percent-encoded id.
const pages = new Map([...document.querySelectorAll(".page")].map((page) => [page.dataset.page, page]));
const reportTitle = document.title;
// By fragment, so that the list of items is where it was after a visit to an item.
const scrollOffsets = new Map();

async function showPage(items) {
  const fragment = location.hash;
  const itemId = new URLSearchParams(fragment.slice(1).replaceAll("+", "%2B")).get("item");
  const item = items.find((candidate) => candidate.item_id === itemId);
  const name = itemId !== null ? "item" : pages.has(fragment.slice(1)) ? fragment.slice(1) : "verdict";
  const content = item ? await renderItem(item) : itemId !== null && renderMissingItem(itemId);
  if (location.hash !== fragment) return null;
  setChildren(pages.get("item"), content);
  for (const [pageName, page] of pages) page.hidden = pageName !== name;
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.hash === `#${name === "item" ? "items" : name}` ? "page" : "false");
  }
  document.title = item ? `${item.name} · ${reportTitle}` : reportTitle;
  return pages.get(name);
}

async function initializeReport() {
  for (const page of pages.values()) page.hidden = true;
  history.scrollRestoration = "manual";
  const items = await loadItems();
  initializeItemList(items);
  await Promise.all([initializeQueue(), items.length && showExample(items, 0)]);
  addEventListener("hashchange", async (event) => {
    scrollOffsets.set(new URL(event.oldURL).hash, scrollY);
    (await showPage(items))?.focus({ preventScroll: true });
    scrollTo(0, ["#items", "#queue"].includes(location.hash) ? scrollOffsets.get(location.hash) ?? 0 : 0);
  });
  await showPage(items);
}

initializeReport();
