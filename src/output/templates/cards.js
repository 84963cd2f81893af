
// The cards: searching, sorting, the table to download, and one segment in detail.

const ITEMS_ON_CARD = 5;
const CLARITY = ["clearly", "probably", "weakly"];

const itemNumbers = new Map(explorer.items.map(({ name }, number) => [name, number]));
const namesOf = (listing) => (listing?.rows ?? []).map(([name]) => name);
const clearShare = ({ clarity, users }) => clarity[0] / Math.max(users, 1);
const sizeOf = ({ users }) => `${counted(users, "user")} · ${percent(users / explorer.users)}`;
const figureName = ({ attribute, value }) => (value == null ? attribute : `${attribute}: ${value}`);
const meanOf = (segment, name) => segment.attributes.find((figure) => figureName(figure) === name)?.mean;

const badge = (id) =>
  html("span", { class: "badge" }, svg("svg", { viewBox: "-1.4 -1.4 2.8 2.8", "aria-hidden": true }, svg("path", markOf(id))), `Segment ${id}`);
const chips = (names) => names.length > 0 && html("div", { class: "chips" }, names.map((name) => html("span", {}, name)));
const clarityBar = ({ clarity, users }) =>
  html("div", { class: "bar" }, clarity.map((own, at) => own > 0 && html("i", { class: CLARITY[at], style: `width:${(100 * own) / users}%` })));

function table(titles, rows) {
  const head = html("tr", {}, titles.map((title) => html("th", { scope: "col" }, title)));
  return html("table", {}, html("thead", {}, head), html("tbody", {}, rows.map((row) => html("tr", {}, row.map((cell) => html("td", {}, cell))))));
}

function itemLink(name) {
  if (!chooseItem || !itemNumbers.has(name)) return name;
  const onclick = () => {
    byId("detail").close();
    chooseItem(itemNumbers.get(name));
    byId("local-map").querySelector("svg").focus();
  };
  return html("button", { type: "button", class: "plain link", title: "Show on the map", onclick }, name);
}

function openCard(id) {
  const segment = segmentOf.get(id);
  const { name, items, categories, words, attributes, nearest, subtopics, histogram, clarity, users } = segment;
  const part = (title, isThere, ...content) => isThere && html("section", {}, html("h3", {}, title), content);
  const note = (text) => html("p", { class: "note" }, text);
  const lifted = (shown) => ([own, share, lift]) => [shown(own), percent(share), times(lift)];
  const figureRow = (figure) => [figureName(figure), ...[figure.mean, figure.overall].map(figure.value == null ? amount : percent), times(figure.lift)];
  const link = (other) => html("button", { type: "button", class: "plain link", onclick: () => openCard(other) }, `${other}: ${segmentOf.get(other).name}`);
  const key = (at) => [html("i", { class: `key ${CLARITY[at]}` }), `Belong ${CLARITY[at]}`];
  const left = [
    part("Telling items", true, items.length ? table(["Item", "Of its visits", "Lift"], items.map(lifted(itemLink))) : note("Its items have too few visitors to be named.")),
    part("What its users have in common", histogram.length > 0, table(["Item", "Users who have it"], histogram.map(([own, share]) => [own, percent(share)]))),
  ];
  const right = [
    part("Its users", attributes.length > 0, table(["Attribute", "Here", "Overall", "Lift"], attributes.map(figureRow))),
    categories && part("Categories", true, categories.rows.length > 0 && table(["Category", "Of its visits", "Lift"], categories.rows.map(lifted(String))), note(`The directory covers ${percent(categories.coverage)} of its visits.`)),
    words && part("Words", true, chips(namesOf(words)), note(`The pages cover ${percent(words.coverage)} of its visits.`)),
    part("Subtopics", subtopics.length > 0, table(["Subtopic", "Users"], subtopics.map((own, at) => [`${id}.${at} ${own.name}`, whole(own.users)]))),
    part("How clearly its users belong", users > 0, clarityBar(segment), table(["Confidence", "Users", "Share"], clarity.map((own, at) => [key(at), whole(own), percent(own / users)]))),
    part("Nearest segments", nearest.length > 0, table(["Segment", "Overlap"], nearest.map(([other, overlap]) => [link(other), percent(overlap)]))),
  ];
  const dialog = byId("detail");
  const close = html("button", { type: "button", onclick: () => dialog.close() }, "Close");
  dialog.replaceChildren(
    html("div", { class: "detail-head" }, html("div", {}, badge(id), html("h2", { id: "detail-name" }, name), note(sizeOf(segment))), close),
    html("div", { class: "detail-body" }, html("div", {}, left), html("div", {}, right)),
  );
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  close.focus();
}

/** What matches the search comes first, so that the card shows why it was found. */
function cardOf(segment, isHit) {
  const mapped = segment.mapped.filter((name) => isHit(name) && !segment.items.some(([own]) => own === name));
  const items = [...segment.items.filter(([name]) => isHit(name)), ...mapped.map((name) => [name]), ...segment.items.filter(([name]) => !isHit(name))];
  const row = ([name, , lift]) => html("li", {}, html("span", { class: isHit(name) ? "name hit" : "name" }, name), html("span", { class: "number" }, times(lift)));
  const traits = [...namesOf(segment.categories).slice(0, 2), ...namesOf(segment.words).slice(0, 4)];
  return html(
    "article",
    { class: "panel card" },
    html("div", { class: "card-head" }, badge(segment.id), html("span", { class: "number" }, sizeOf(segment))),
    html("h3", {}, html("button", { type: "button", class: "plain", onclick: () => openCard(segment.id) }, html("span", {}, segment.name))),
    html("div", {}, html("ul", {}, items.slice(0, ITEMS_ON_CARD).map(row)), chips([...new Set([...segment.traits.filter(isHit), ...traits])].slice(0, 6))),
    html("div", {}, clarityBar(segment), html("p", { class: "note" }, `${percent(clearShare(segment))} belong clearly`)),
  );
}

/** A text that a spreadsheet would run as a formula gets a ' in front, as in the other CSV files. */
function csvOf(segments, figures) {
  const field = (value) => (typeof value === "string" ? `"${value.replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"` : (value ?? ""));
  const header = ["segment", "name", "users", "share_of_users", "share_clear", "items", "categories", "words", ...figures];
  const rows = segments.map((own) => [
    own.id, own.name, own.users, +(own.users / explorer.users).toFixed(6), +clearShare(own).toFixed(6),
    ...[own.items.map(([name]) => name), namesOf(own.categories), namesOf(own.words)].map((names) => names.join("; ")),
    ...figures.map((name) => meanOf(own, name)),
  ]);
  return `\ufeff${[header, ...rows].map((row) => `${row.map(field).join(",")}\r\n`).join("")}`;
}

function startCards() {
  const { segments, items } = explorer;
  const page = matchMedia("(max-width: 860px)").matches ? 8 : 16;
  segments.forEach((own) => (own.mapped = []));
  items.forEach(({ name, segment }) => segmentOf.get(segment)?.mapped.push(name));
  for (const own of segments) {
    own.traits = [...namesOf(own.categories), ...namesOf(own.words), ...own.subtopics.map(({ name }) => name)];
    own.text = plain([own.name, ...own.items.map(([name]) => name), ...own.mapped, ...own.traits].join("\n"));
  }
  const figures = [...new Set(segments.flatMap((own) => own.attributes.map(figureName)))].slice(0, 60);
  const falling = (value) => (a, b) => (value(b) ?? -Number.MAX_VALUE) - (value(a) ?? -Number.MAX_VALUE);
  const orders = [
    ["Largest first", (a, b) => b.users - a.users || a.id - b.id],
    ["Smallest first", (a, b) => a.users - b.users || b.id - a.id],
    ["By name", (a, b) => a.name.localeCompare(b.name)],
    ["Clearest first", falling(clearShare)],
    ...figures.map((name) => [`Highest ${clipped(name, 30)}`, falling((own) => meanOf(own, name))]),
  ];
  byId("sort").append(...orders.map(([title]) => html("option", {}, title)));

  let found = segments;
  function update(shown) {
    const wanted = plain(byId("search").value.trim());
    const isHit = (text) => wanted !== "" && plain(text).includes(wanted);
    found = segments.filter((own) => `${own.id}` === wanted || own.text.includes(wanted)).sort(orders[byId("sort").selectedIndex][1]);
    if (/^\d+$/.test(wanted)) found.sort(falling((own) => +(`${own.id}` === wanted)));
    byId("cards").replaceChildren(...found.slice(0, shown).map((own) => cardOf(own, isHit)));
    byId("found").textContent = wanted ? `${whole(found.length)} of ${counted(segments.length, "segment")} found` : counted(segments.length, "segment");
    byId("more").hidden = found.length <= shown;
    byId("more").textContent = `Show more (${whole(found.length - shown)} left)`;
  }
  byId("search").addEventListener("input", () => update(page));
  byId("sort").addEventListener("change", () => update(page));
  byId("more").addEventListener("click", () => {
    const before = byId("cards").children.length;
    update(2 * before);
    byId("cards").children[before].querySelector("button").focus();
  });
  byId("download").addEventListener("click", () => download("segment-summary.csv", "text/csv", csvOf(found, figures)));
  byId("detail").addEventListener("click", ({ target }) => target === byId("detail") && target.close());
  for (const link of document.querySelectorAll("[data-segment]")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      openCard(+link.dataset.segment);
    });
  }
  update(page);
}

if (byId("cards")) startCards();
