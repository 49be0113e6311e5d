// Renders reviews.
const SIDE_LABELS = {
  favourable: "Favourable", critical: "Critical", overall: "Most helpful", funny: "Funniest", cool: "Coolest",
};

function renderStars(stars) {
  // Rounded down, so that a critical 3.5 does not look like a favourable 4.
  const fullCount = Math.floor(stars);
  const glyphs = "★".repeat(fullCount) + "☆".repeat(5 - fullCount) + (stars > fullCount ? ` ${stars.toFixed(1)}` : "");
  return createElement("span", { class: "stars", role: "img", "aria-label": `${+stars.toFixed(1)} of 5 stars` }, glyphs);
}

const renderDoubts = (doubts) =>
  (doubts ?? []).map((kind) => createElement("span", { class: "tag" }, payload.queue_kinds[kind].label));

// Shows the "Read more" button of a clamped text only while the text overflows.
const overflowObserver = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (target.classList.contains("clamped")) target.nextSibling.hidden = target.scrollHeight <= target.clientHeight + 1;
  }
});

function renderReviewBody(review) {
  const text = createElement("p", { class: "text clamped", dir: "auto" }, review.text);
  const toggleText = () => { button.textContent = text.classList.toggle("clamped") ? "Read more" : "Read less"; };
  const button = createElement("button", { type: "button", class: "link", click: toggleText }, "Read more");
  overflowObserver.observe(text);
  return [
    createElement("p", { class: "soft attributes" },
      review.stars && renderStars(review.stars),
      createElement("span", {}, joinParts(review.date, review.votes)),
      renderDoubts(review.doubts)),
    review.title && createElement("p", { class: "title", dir: "auto" }, review.title),
    createElement("div", { class: "body" }, text, button),
  ];
}

const renderReviewId = (review) =>
  createElement("p", { class: "soft review-id" }, "Review ", createElement("code", {}, review.review_id));

function renderPick(pick) {
  return createElement("article", { class: `card review ${pick.list}` },
    renderReviewBody(pick),
    createElement("div", { class: "reasons" },
      pick.reasons && createElement("p", { class: "soft" }, createElement("strong", {}, "Why: "), `${pick.reasons}.`),
      renderReviewId(pick)));
}

const getSides = (details) => (details.getList("overall").length ? ["overall"] : ["favourable", "critical"]);

// One column per side, with the picks in the index range from `start` to `end`.
function renderPickColumns(details, sides, start, end) {
  return createElement("div", { class: "columns picks" }, sides.map((side) => {
    const picks = details.getList(side).slice(start, end);
    return createElement("div", { class: `pick-list ${side}` },
      createElement("h4", {}, SIDE_LABELS[side]),
      picks.length
        ? picks.map(renderPick)
        : createElement("p", { class: "card soft" }, `No ${start ? "further " : ""}${side} review qualifies.`));
  }));
}
