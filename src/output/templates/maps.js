
// The three maps. A point has a place from 0 to 1, a segment, a radius, and lines to show on hover.

const INK = "#1C2330";
const PAPER = "#FFFFFF";
const MOST_ZOOM = 60;
const MOST_LABELS = 150;
/** Of a letter and a line of a label, in pixels. */
const LETTER = [6.9, 15];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clipped = (text, most) => ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);

class Scatter {
  /** `labels(zoom)` gives the texts to place, the most wanted first. */
  constructor(figure, { labels, choose, zooms = true }) {
    Object.assign(this, { labels, choose, points: [], zoom: 1, centre: [0.5, 0.5], chosen: null, pointed: null });
    this.dots = svg("g", { "fill-opacity": 0.88 });
    this.rings = svg("g", { fill: "none", stroke: INK, "stroke-width": 1.5 });
    this.texts = svg("g", { fill: INK, stroke: PAPER, "stroke-width": 3, "stroke-linejoin": "round", "paint-order": "stroke" });
    const about = { tabindex: 0, role: "application", "aria-label": `Map: ${figure.querySelector("h3").textContent}` };
    const paper = svg("rect", { width: "100%", height: "100%", fill: PAPER });
    this.svg = svg("svg", { ...about, "font-size": 12.5, "font-family": "sans-serif" }, paper, this.dots, this.rings, this.texts);
    this.tip = html("div", { class: "tip", role: "status" });
    this.stage = fill(figure.querySelector(".stage"), {}, [this.svg, this.tip]);
    this.listen();
    if (zooms) this.listenForZoom(figure);
    new ResizeObserver(() => this.draw()).observe(this.stage);
  }

  show(points) {
    this.points = points;
    this.pointed = null;
    points.forEach((point) => (point.node = svg("path", markOf(point.segment))));
    this.dots.replaceChildren(...points.map((point) => point.node));
    this.draw();
  }

  /** In pixels, of the square from 0 to 1. A wide map is stretched a little, and a narrow one keeps room for labels. */
  span() {
    const [width, height] = [this.size[0] * 0.8, this.size[1] - 2 * Math.max(20, ...this.points.map((own) => own.radius + 6))];
    return [Math.min(width, 1.6 * height) * this.zoom, Math.min(height, 1.6 * width) * this.zoom];
  }

  draw() {
    this.size = [this.stage.clientWidth, this.stage.clientHeight];
    const [span, [width, height]] = [this.span(), this.size];
    this.toScreen = (place) => place.map((at, axis) => this.size[axis] / 2 + (at - this.centre[axis]) * span[axis]);
    this.svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.svg.classList.toggle("zoomed", this.zoom > 1);
    for (const point of this.points) {
      point.at = this.toScreen(point.place);
      point.size = point.radius * (width < 500 && this.points.length > 60 ? 0.7 : 1) * Math.min(this.zoom ** 0.3, 1.6);
      point.node.setAttribute("transform", `translate(${point.at.map((at) => at.toFixed(1))}) scale(${point.size.toFixed(2)})`);
    }
    this.drawLabels();
    this.point(this.pointed);
  }

  isInSight([x, y]) {
    return x > 0 && y > 0 && x < this.size[0] && y < this.size[1];
  }

  /** Each goes beside its point, or on its place, where it covers no earlier one. */
  drawLabels() {
    const seen = this.points.filter((point) => this.isInSight(point.at));
    const taken = seen.length > 80 ? [] : seen.map(({ at: [x, y], size }) => [x - size, y - size, x + size, y + size]);
    const isFree = (a) =>
      a[0] >= 0 && a[1] >= 0 && a[2] <= this.size[0] && a[3] <= this.size[1] &&
      taken.every((b) => a[2] <= b[0] || b[2] <= a[0] || a[3] <= b[1] || b[3] <= a[1]);
    const nodes = [];
    const done = new Set();
    for (const { text, point, place, isBold } of this.labels(seen)) {
      if (nodes.length === MOST_LABELS) break;
      if (point && done.has(point)) continue;
      const [x, y] = point ? point.at : this.toScreen(place);
      const [width, height, gap] = [LETTER[0] * (isBold ? 1.1 : 1) * text.length + 4, LETTER[1], (point?.size ?? 0) * 1.2 + (isBold ? 6 : 3)];
      const [above, beside] = [gap + height / 2, gap + width / 2];
      const sides = [[beside, 0], [-beside, 0], [0, -above], [0, above], [beside - 8, -above], [beside - 8, above], [8 - beside, -above], [8 - beside, above]];
      const boxes = (point ? sides : [[0, 0]]).map(([dx, dy]) => [x + dx - width / 2, y + dy - height / 2, x + dx + width / 2, y + dy + height / 2]);
      const box = boxes.find(isFree);
      if (!box) continue;
      taken.push(box);
      done.add(point);
      const [anchor, start] = box[0] > x ? ["start", box[0]] : box[2] < x ? ["end", box[2]] : ["middle", (box[0] + box[2]) / 2];
      nodes.push(svg("text", { x: start.toFixed(1), y: (box[3] - 3).toFixed(1), "text-anchor": anchor, "font-weight": isBold ? 700 : 400 }, text));
    }
    this.texts.replaceChildren(...nodes);
  }

  /** Rings a point and tells of it, or of none. */
  point(point) {
    this.pointed = point;
    const ring = ({ at: [cx, cy], size }) => svg("circle", { cx, cy, r: 1.15 * size + 3 });
    this.rings.replaceChildren(...[this.chosen, point].filter(Boolean).map(ring));
    this.svg.classList.toggle("pointing", Boolean(point));
    this.tip.replaceChildren(...(point?.lines ?? []).map((line, at) => html(at ? "span" : "b", {}, line)));
    if (!point) return;
    const [x, y] = point.at;
    this.tip.style.left = "0";
    this.tip.style.left = `${Math.max(0, Math.min(x + 12, this.size[0] - this.tip.offsetWidth - 1))}px`;
    this.tip.style.top = `${y > this.size[1] / 2 ? y - this.tip.offsetHeight - 14 : y + 14}px`;
  }

  /** The point with the least cost, which is infinite for one that will not do. */
  best(cost) {
    const costs = this.points.map(cost);
    const least = Math.min(...costs);
    return least < Infinity ? this.points[costs.indexOf(least)] : null;
  }

  under(event) {
    const { left, top } = this.svg.getBoundingClientRect();
    const reach = event.pointerType === "touch" ? 20 : 10;
    return this.best(({ at: [x, y], size }) => {
      const apart = Math.hypot(x - event.clientX + left, y - event.clientY + top);
      return apart < size + reach ? apart : Infinity;
    });
  }

  step([dx, dy]) {
    const from = this.pointed ?? this.chosen;
    const next = !from ? this.points[0] : this.best(({ at }) => {
      const [x, y] = [at[0] - from.at[0], at[1] - from.at[1]];
      const ahead = x * dx + y * dy;
      return ahead > 0 ? ahead + 2 * Math.abs(x * dy - y * dx) : Infinity;
    });
    if (next && !this.isInSight(next.at)) this.look(next.place, this.zoom);
    this.point(next ?? from);
  }

  look(centre, zoom) {
    this.zoom = Math.min(Math.max(zoom, 1), MOST_ZOOM);
    const reach = this.zoom > 1 ? 0.5 : 0;
    this.centre = centre.map((at) => Math.min(Math.max(at, 0.5 - reach), 0.5 + reach));
    this.draw();
  }

  /** Keeps what is at `fixed` on the screen where it is. */
  zoomBy(factor, fixed = (this.pointed ?? this.chosen)?.at ?? this.size.map((side) => side / 2)) {
    const [span, kept] = [this.span(), this.zoom / Math.min(this.zoom * factor, MOST_ZOOM)];
    this.look(this.centre.map((at, axis) => at + ((fixed[axis] - this.size[axis] / 2) / span[axis]) * (1 - kept)), this.zoom * factor);
  }

  listen() {
    fill(this.svg, {
      onpointerdown: () => (this.dragged = 0),
      onpointermove: (event) => {
        if (!event.buttons || this.zoom === 1) return this.point(this.under(event));
        const [span, moved] = [this.span(), [event.movementX, event.movementY]];
        this.dragged += Math.hypot(...moved);
        this.pointed = null;
        this.look(this.centre.map((at, axis) => at - moved[axis] / span[axis]), this.zoom);
      },
      onpointerleave: () => this.point(null),
      onblur: () => this.point(null),
      onclick: (event) => this.dragged < 5 && this.under(event) && this.choose(this.under(event)),
      onkeydown: (event) => {
        if (event.key in ARROWS) this.step(ARROWS[event.key]);
        else if (event.key === "Enter" && this.pointed) this.choose(this.pointed);
        else return;
        event.preventDefault();
      },
    }, []);
  }

  listenForZoom(figure) {
    const placeOf = (event) => {
      const { left, top } = this.svg.getBoundingClientRect();
      return [event.clientX - left, event.clientY - top];
    };
    figure.querySelector(".zoom-in").addEventListener("click", () => this.zoomBy(1.7));
    figure.querySelector(".zoom-out").addEventListener("click", () => this.zoomBy(1 / 1.7));
    figure.querySelector(".zoom-reset").addEventListener("click", () => this.look([0.5, 0.5], 1));
    fill(this.svg, {
      ondblclick: (event) => this.zoomBy(2, placeOf(event)),
      onkeydown: (event) => {
        const factor = { "+": 1.7, "=": 1.7, "-": 1 / 1.7 }[event.key];
        if (factor && !event.ctrlKey && !event.metaKey) this.zoomBy(factor);
      },
      // The plain wheel is left to scroll the page.
      onwheel: (event) => {
        if (!event.ctrlKey && !event.metaKey) return;
        event.preventDefault();
        this.zoomBy(Math.exp(-Math.max(-40, Math.min(event.deltaY, 40)) / 100), placeOf(event));
      },
    }, []);
  }
}

const segmentLine = (id) => (id == null ? "No segment" : `Segment ${id}: ${segmentOf.get(id).name}`);

/** For each segment with several items, its number at their median. */
function segmentNumbers(points) {
  const groups = new Map(explorer.segments.map(({ id }) => [id, []]));
  points.forEach((point) => groups.get(point.segment)?.push(point.place));
  const median = (places) => [0, 1].map((axis) => places.map((place) => place[axis]).sort((a, b) => a - b)[places.length >> 1]);
  return [...groups].flatMap(([id, places]) => (places.length > 2 ? [{ text: `${id}`, place: median(places), isBold: true }] : []));
}

/** Returns a function that shows an item on both maps, by its number. */
function startItemMaps() {
  const { items } = explorer;
  const pointOf = (number, place, radius) => {
    const { name, visitors, segment } = items[number];
    const lines = [name, `${counted(visitors, "visitor")} in the fit`, ...(explorer.segments.length ? [segmentLine(segment)] : [])];
    return { number, place, radius, segment, lines };
  };
  const base = items.length > 300 ? 2.4 : 3.6;
  const points = items.map((item, at) => pointOf(at, item.place.map((own) => own / 9999), base * (1 + 1.2 * Math.sqrt(item.visitors / items[0].visitors))));
  const numbers = segmentNumbers(points);
  const named = (most) => (point) => ({ text: clipped(point.lines[0], most), point, isBold: point === local.chosen });
  const global = new Scatter(byId("item-map"), {
    labels: (seen) => [...numbers, ...seen.slice(0, global.zoom > 1 ? 400 : Math.min(20, global.size[0] / 70)).map(named(28))],
    choose: (point) => choose(point.number),
  });
  const local = new Scatter(byId("local-map"), {
    labels: (seen) => [seen.slice(0, 1), seen].flatMap((some) => [30, 16, 9].flatMap((most) => some.map(named(most)))),
    choose: (point) => choose(point.number),
    zooms: false,
  });

  function choose(number) {
    const { name, visitors, segment, near } = items[number];
    const around = near.map(([other, x, y]) => pointOf(other, [x / 99, y / 99], other === number ? 7 : 5));
    [global.chosen, local.chosen] = [points[number], around[0]];
    local.show(around);
    global.look(global.isInSight(global.chosen.at) ? global.centre : global.chosen.place, global.zoom);
    const link = segment != null && html("button", { type: "button", class: "plain link", onclick: () => openCard(segment) }, `segment ${segment}`);
    byId("chosen").replaceChildren(html("span", {}, html("b", {}, name), ` has ${counted(visitors, "visitor")} among the users that the model learnt from`, link && [", and belongs to ", link], ". These are its nearest on the map of items."));
  }

  byId("item-names").append(...items.map(({ name }) => html("option", { value: name })));
  byId("find-item").addEventListener("input", ({ target }) => {
    const wanted = plain(target.value.trim());
    const same = items.findIndex(({ name }) => plain(name) === wanted);
    const found = same >= 0 ? same : items.findIndex(({ name }) => plain(name).includes(wanted));
    if (found >= 0) choose(found);
    else byId("chosen").replaceChildren(`None of the ${counted(items.length, "item")} on the map has that name.`);
  });
  global.show(points);
  choose(Math.max(0, items.findIndex(({ name }) => name === explorer.segments[0]?.items[0]?.[0])));
  return choose;
}

function startSegmentMap() {
  const placed = explorer.segments.filter((segment) => segment.place);
  const largest = Math.max(7, Math.min(24, 110 / Math.sqrt(placed.length)));
  const pointOf = ({ id, name, users, place }) => ({
    segment: id,
    name,
    place: place.map((own) => own / 9999),
    radius: Math.max(2.5, largest * Math.sqrt(users / Math.max(placed[0].users, 1))),
    lines: [segmentLine(id), `${counted(users, "user")}, ${percent(users / explorer.users)}`],
  });
  const labels = (seen) => {
    const numbers = seen.slice(0, map.size[0] / 12).map((point) => ({ text: `${point.segment}`, point }));
    // In a crowd, names would hide the marks. Zooming in brings them.
    if (seen.length > Math.max(12, map.size[0] / 30)) return numbers;
    const named = (most) => seen.map((point) => ({ text: `${point.segment} ${clipped(point.name, most)}`, point }));
    return [...named(32), ...named(16), ...numbers];
  };
  const map = new Scatter(byId("segment-map"), { labels, choose: (point) => openCard(point.segment) });
  map.show(placed.map(pointOf));
}

const chooseItem = byId("item-map") && startItemMaps();
if (byId("segment-map")) startSegmentMap();
