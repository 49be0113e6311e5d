// Decodes the payload that item_payload.py and review_queue.py encode.
const payload = JSON.parse(getElement("payload").textContent);

function decodeRows(encoded) {
  const bytes = Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

async function loadItems() {
  return (await decodeRows(payload.index)).map((item, index) => {
    const segments = [...new Set([item.city, ...item.categories ?? []])].filter(Boolean);
    return { ...item, index, segments, searchText: normalizeText([item.name, item.item_id, ...segments].join(" ")) };
  });
}

async function loadItemDetails(item) {
  const chunk = await decodeRows(payload.chunks[Math.floor(item.index / payload.chunk_size)]);
  const { reviews, topics, timeline } = chunk[item.index % payload.chunk_size];
  const entries = (reviews ?? []).flatMap((review) => review.lists.map((entry) => ({ ...review, ...entry })));
  const getList = (name) => entries.filter((entry) => entry.list === name).sort((a, b) => a.rank - b.rank);
  return { getList, topics: topics ?? [], timeline: timeline ?? [] };
}

const getItemHash = (itemId) => `#item=${encodeURIComponent(itemId)}`;
const createItemLink = (itemId, text) => createElement("a", { href: getItemHash(itemId), dir: "auto" }, text);
