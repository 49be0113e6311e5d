// The review queue, and its `hide` lines.
const QUEUE_PAGE_SIZE = 10;
// A JSON string is a TOML basic string, except that TOML also requires DEL to be escaped.
const formatTomlString = (text) => JSON.stringify(text).replaceAll("\x7f", "\\u007f");

async function initializeQueue() {
  const entries = await decodeRows(payload.queue);
  const hiddenIds = (await decodeRows(payload.hidden_ids)).map((row) => row.review_id);
  const selectedIds = new Set();

  // A TOML table has one `hide` key, so each line also lists the reviews that are already hidden.
  function renderHideLine(reviewIds) {
    const line = `hide = [${[...new Set([...reviewIds, ...hiddenIds])].map(formatTomlString).join(", ")}]`;
    return [createElement("code", {}, line), createCopyButton("Copy", () => line)];
  }

  function renderCheckbox(reviewId) {
    const checkbox = createElement("input", { type: "checkbox", change: () => {
      selectedIds[checkbox.checked ? "add" : "delete"](reviewId);
      getElement("queue-selection").hidden = !selectedIds.size;
      setChildren(getElement("queue-selection"), createElement("div", { class: "hide-line" },
        createElement("strong", {}, `${selectedIds.size} selected`), renderHideLine(selectedIds)));
    } });
    checkbox.checked = selectedIds.has(reviewId);
    return createElement("label", {}, checkbox, " Select");
  }

  function renderEntry(entry) {
    return createElement("article", { class: `card review ${entry.side}` },
      createElement("h3", {}, createItemLink(entry.item_id, entry.item_name)),
      createElement("p", { class: "soft" }, joinParts(
        `${SIDE_LABELS[entry.side]} pick ${entry.rank}`,
        entry.cause && (entry.previous_review_id === null ? "added" : `was review ${entry.previous_review_id}`))),
      entry.cause && createElement("p", { class: "soft" }, createElement("strong", {}, "Cause: "), entry.cause),
      entry.review_id === null ? createElement("p", {}, "There is no pick at this rank now.") : [
        ...renderReviewBody(entry),
        createElement("div", { class: "reasons hide-line" }, renderHideLine([entry.review_id]), renderCheckbox(entry.review_id)),
      ]);
  }

  function showKind(name) {
    const { count, description } = payload.queue_kinds[name];
    const kindEntries = entries.filter((entry) => entry.kind === name);
    const list = createElement("div", { class: "columns" });
    const emptyText = name === "changed" ? "No pick differs from the previous release, or this is the first release." : "No pick is of this kind.";
    const limitText = ` Here are ${kindEntries.length} of ${count.toLocaleString("en")}, starting with the top picks of the most reviewed items.`;
    getElement("queue-description").textContent = count ? description + (kindEntries.length < count ? limitText : "") : emptyText;
    setChildren(getElement("queue-entries"), list, paginateRows(list, kindEntries, renderEntry, QUEUE_PAGE_SIZE));
  }

  const kinds = Object.entries(payload.queue_kinds).filter(([name, { count }]) => count || name === "changed");
  const labels = kinds.map(([name, { label, count }]) => [name, `${label} (${count.toLocaleString("en")})`]);
  const [initialKind] = kinds.find(([, { count }]) => count) ?? kinds[0];
  setChildren(getElement("queue-kinds"), createToggleButtons(Object.fromEntries(labels), initialKind, showKind));
}
