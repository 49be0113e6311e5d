// Draws an item's rating over time. x coordinates are percentages, so the text keeps its size at any width.
function renderTimeline(item, details) {
  const bins = details.timeline;
  if (bins.length < 2) return null;
  const picks = ["favourable", "critical"].flatMap(details.getList).filter((pick) => pick.day !== null);
  const days = [...bins, ...picks].map(({ day }) => day);
  const [firstDay, lastDay] = [Math.min(...days), Math.max(...days)];
  const maxCount = Math.max(...bins.map(({ count }) => count));
  const getX = (day) => `${1 + (98 * (day - firstDay)) / (lastDay - firstDay)}%`;
  const getY = (stars) => 14 + (5 - stars) * 28;
  const pickY = { favourable: 146, critical: 158 };
  const description = item.trend === null ? "" :
    `${item.recent_stars.toFixed(1)} stars in the latest year, against ${item.earlier_stars.toFixed(1)} before. `;
  const chart = createElement("svg", { class: "timeline", role: "img", height: 188, "aria-label":
    `Mean rating. ${bins.map((bin) => `${formatMonth(bin.day)}: ${bin.stars.toFixed(1)}`).join("; ")}` },
    [1, 2, 3, 4, 5].flatMap((stars) => [
      createElement("line", { class: "grid", x1: 0, x2: "100%", y1: getY(stars), y2: getY(stars) }),
      createElement("text", { x: -40, y: getY(stars) + 4 }, `${stars}★`),
    ]),
    bins.slice(1).map((bin, index) => createElement("line", {
      class: "series", x1: getX(bins[index].day), y1: getY(bins[index].stars), x2: getX(bin.day), y2: getY(bin.stars),
    })),
    bins.map((bin) => createElement("circle", { cx: getX(bin.day), cy: getY(bin.stars), r: 2 + 5 * Math.sqrt(bin.count / maxCount) },
      createElement("title", {}, `Around ${formatMonth(bin.day)}: ${bin.stars.toFixed(1)} stars, ${formatCount(bin.count, "rating")}`))),
    picks.length && createElement("text", { x: -40, y: 156 }, "Picks"),
    picks.map((pick) => createElement("text", { class: pick.list, x: getX(pick.day), y: pickY[pick.list] + 4, "text-anchor": "middle" },
      pick.list === "favourable" ? "▲" : "▼")),
    [[firstDay, "start"], [(firstDay + lastDay) / 2, "middle"], [lastDay, "end"]].map(([day, anchor]) =>
      createElement("text", { x: getX(day), y: 184, "text-anchor": anchor }, formatMonth(day))));
  return [
    createElement("h3", { class: "section" }, "Rating over time"),
    createElement("figure", { class: "card" }, chart,
      createElement("figcaption", {}, description, "Larger dots hold more ratings. ▲\u00a0marks a favourable pick, ▼\u00a0a critical one.")),
  ];
}
