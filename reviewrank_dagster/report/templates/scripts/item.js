// Renders an item's page, and the example on the verdict page.
const SORT_LABELS = { votes: "Sort by votes", newest: "Newest first" };

function renderTopics(details) {
  const topicsBySide = Map.groupBy(details.topics, (topic) => topic.side);
  const titles = { favourable: "In favourable reviews", critical: "In critical reviews", overall: "In all reviews" };
  const renderTopic = (topic) => createElement("li", {},
    createElement("strong", { dir: "auto" }, topic.topic),
    createElement("span", { class: "soft" }, formatCount(topic.review_count, "review")),
    topic.quote && createElement("q", { class: "soft", dir: "auto" }, topic.quote));
  return topicsBySide.size && [
    createElement("h3", { class: "section" }, "What reviewers talk about"),
    createElement("div", { class: "columns", id: "topics" }, Object.keys(titles).filter((side) => topicsBySide.has(side)).map((side) =>
      createElement("div", { class: `card topics ${side}` },
        createElement("h4", {}, titles[side]), createElement("ul", {}, topicsBySide.get(side).map(renderTopic))))),
  ];
}

function renderFirstPage(label, reviews, otherReviews) {
  const datedReviews = reviews.filter((review) => review.day !== null);
  const meanDay = datedReviews.reduce((sum, review) => sum + review.day, 0) / datedReviews.length;
  const otherIds = new Set(otherReviews.map((review) => review.review_id));
  return createElement("div", { class: "card first-page" },
    createElement("h4", {}, label),
    datedReviews.length && createElement("p", { class: "soft" }, `Written around ${formatMonth(meanDay)}, on average.`),
    createElement("ol", {}, reviews.map((review) => {
      const reviewId = renderReviewId(review);
      if (otherIds.has(review.review_id)) reviewId.append(" · on both pages");
      return createElement("li", { class: "review" }, renderReviewBody(review), reviewId);
    })));
}

function renderSortComparison(details) {
  const baselines = Object.entries(SORT_LABELS).filter(([name]) => details.getList(`sort_${name}`).length);
  const columns = createElement("div", { class: "columns", id: "first-pages" });
  const reviews = details.getList("sort_reviewrank");
  const buttons = createToggleButtons(Object.fromEntries(baselines), baselines[0]?.[0], (name) => {
    const baselineReviews = details.getList(`sort_${name}`);
    setChildren(columns,
      renderFirstPage("reviewrank", reviews, baselineReviews),
      name && renderFirstPage(SORT_LABELS[name], baselineReviews, reviews));
  });
  return [
    createElement("h3", { class: "section" }, "The first page of reviews"),
    buttons.length > 1 && createElement("div", { class: "chips", role: "group", "aria-label": "Compare with" },
      createElement("span", { class: "soft" }, "Compare with"), buttons),
    columns,
  ];
}

async function renderItem(item) {
  const details = await loadItemDetails(item);
  const sides = getSides(details);
  const furtherCount = sides.flatMap((side) => details.getList(side).slice(1)).length;
  const extraSides = ["funny", "cool"].filter((side) => details.getList(side).length);
  return [
    createElement("div", { class: "heading" },
      createElement("h2", { dir: "auto" }, item.name), createCopyButton("Copy link", () => location.href)),
    createElement("p", { class: "soft" }, joinParts(
      item.mean_stars && `${item.mean_stars.toFixed(1)} stars`,
      formatCount(item.review_count, "review"),
      item.segments.join(", "),
      item.item_id !== item.name && `id ${item.item_id}`)),
    createElement("div", { id: "pair" }, renderPickColumns(details, sides, 0, 1)),
    furtherCount && createElement("details", { id: "further-picks" },
      createElement("summary", {}, `The next ${formatCount(furtherCount, "pick")}`), renderPickColumns(details, sides, 1)),
    extraSides.length && createElement("details", {},
      createElement("summary", {}, `The ${extraSides.map((side) => SIDE_LABELS[side].toLowerCase()).join(" and the ")}`),
      renderPickColumns(details, extraSides, 0, 1)),
    renderTopics(details),
    renderTimeline(item, details),
    renderSortComparison(details),
  ].flat();
}

function renderMissingItem(itemId) {
  return [
    createElement("h2", {}, "This report does not hold that item"),
    createElement("p", {}, "No item here has the id ", createElement("code", {}, itemId),
      ". If the dataset has it, print its picks with ", createElement("code", {}, `reviewrank top "${payload.dataset}" ITEM`), "."),
    createElement("a", { href: "#items" }, "Browse the items"),
  ];
}

// The most reviewed item is shown first. The button steps through the others.
async function showExample(items, index) {
  const item = items[index % items.length];
  const details = await loadItemDetails(item);
  const showNext = async () => {
    await showExample(items, index + 1);
    getElement("next-example").focus();
  };
  setChildren(getElement("example"),
    createElement("div", { class: "heading" },
      createElement("h3", {}, "Top picks: ", createItemLink(item.item_id, item.name)),
      items.length > 1 && createElement("button", { type: "button", id: "next-example", click: showNext }, "Next item")),
    renderPickColumns(details, getSides(details), 0, 1));
}
