"use strict";
// Draws the report. Text from the job only ever becomes text nodes.

const byId = id => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const { job } = report;
const PARTS = ["computing", "communicating", "waiting"];
const KINDS = { messages: "Messages", one_sided: "One-sided", collectives: "Collectives", library: "Library's messages" };
const marked = new Set(report.findings.filter(it => it.kind === "straggler").flatMap(it => it.ranks));

const sum = (items, value) => items.reduce((all, item) => all + value(item), 0);
const most = (items, value) => items.reduce((top, item) => Math.max(top, value(item)), 0);
const total = time => sum(PARTS, part => time[part]);
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const number = value => value.toLocaleString("en-US");
const duration = seconds => seconds ? scaled(seconds * 1e9, 1000, ["ns", "µs", "ms", "s"]) : "0";
const bytes = count => scaled(count, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= step && unit + 1 < units.length; unit++) value /= step;
  return `${value >= 100 ? Math.round(value) : +value.toPrecision(3)} ${units[unit]}`;
}

function percent(part, whole) {
  const value = whole ? 100 * part / whole : 0;
  return value > 0 && value < 0.1 ? "<0.1%" : `${value.toFixed(value && value < 10 ? 1 : 0)}%`;
}

function fill(node, attributes, children) {
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  children.flat().forEach(child => node.append(child));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);
const note = text => html("p", { class: "note" }, text);
const name = text => html("span", { class: "name", title: text }, text);

/** Pieces are pairs of a class and a value. */
const bar = (whole, ...pieces) =>
  html("div", { class: "bar" }, pieces.map(([kind, value]) => html("div", { class: kind, style: `width:${100 * value / whole}%` })));
const key = entries =>
  html("div", { class: "key" }, entries.map(([kind, text]) => html("span", {}, html("i", { class: kind }), text)));

/** Shows the first rows, and the others on request. */
function table(heads, rows, first = rows.length) {
  const lines = rows.map((cells, index) => html("tr", index < first ? {} : { hidden: "" }, cells.map(cell => html("td", {}, cell))));
  const more = html("button", { style: "margin-top:8px" }, `Show all ${rows.length}`);
  more.onclick = () => { lines.forEach(line => line.hidden = false); more.remove(); };
  return [html("table", {}, html("tr", {}, heads.map(head => html("th", {}, head))), lines), ...rows.length > first ? [more] : []];
}

/** Buttons for the choices, which are pairs of a title and a function that draws. */
function tabs(choices) {
  const view = html("div", {});
  const buttons = choices.map(([title]) => html("button", {}, title));
  buttons.forEach((button, index) => button.onclick = () => {
    buttons.forEach(other => other.setAttribute("aria-pressed", other === button));
    view.replaceChildren(...choices[index][1]());
  });
  buttons[0].click();
  return [html("div", {}, buttons), view];
}

/** `describe` takes the pointer's place in the node, from 0 to 1 each way. */
function hover(node, describe) {
  const tip = byId("tip");
  node.onpointerleave = () => tip.hidden = true;
  node.onpointermove = ({ clientX, clientY }) => {
    const box = node.getBoundingClientRect();
    const within = share => Math.min(Math.max(share, 0), 1 - 1e-9);
    tip.textContent = describe(within((clientX - box.left) / box.width), within((clientY - box.top) / box.height));
    tip.hidden = !tip.textContent;
    tip.style.left = `${Math.max(0, Math.min(clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.min(clientY + 14, innerHeight - tip.offsetHeight)}px`;
  };
  return node;
}

function rankTicks() {
  const step = 2 ** Math.max(0, Math.ceil(Math.log2(job.ranks / (job.ranks > 32 ? 8 : 16))));
  return Array.from({ length: Math.ceil(job.ranks / step) }, (_, index) => index * step);
}

const span = (first, count) =>
  Math.min(count, job.ranks - first) > 1 ? `ranks ${first}–${Math.min(first + count, job.ranks) - 1}` : `rank ${first}`;

function drawHeader() {
  document.title = `${job.commands[0]} · MPI job report`;
  byId("command").append(job.commands.join(" : "));
  const { reads, writes } = report.files;
  byId("facts").append([
    `${plural(job.ranks, "rank")} on ${job.hosts.length > 1 ? plural(job.hosts.length, "host") : job.hosts[0]}`,
    duration(most(report.ranks, total)),
    `${plural(job.messages.count, "message")} with ${bytes(job.messages.bytes)}`,
    job.hosts.length > 1 && `${percent(job.messages_between_hosts.bytes, job.messages.bytes)} of it between hosts`,
    reads.count && `${bytes(reads.bytes)} in ${plural(reads.count, "file read")}`,
    writes.count && `${bytes(writes.bytes)} in ${plural(writes.count, "file write")}`,
    job.started.replace("T", " ").replace("Z", " UTC"),
  ].filter(Boolean).join(" · "));
  report.findings.forEach(({ kind, headline, detail }, index) =>
    byId(index ? "findings" : "lead").append(html("div", { class: kind }, html(index ? "h3" : "h1", {}, headline), html("p", {}, detail))));
  if (job.failure) byId("lead").append(html("pre", {}, job.failure));
  const whole = total(report.time);
  if (whole) byId("split").append(
    bar(whole, ...PARTS.map(part => [part, report.time[part]])),
    key(PARTS.map(part => [part, `${percent(report.time[part], whole)} ${part}`])));
  byId("about").append(
    "Times run from the end of MPI_Init. Computing is all time outside MPI. Waiting is time in MPI in which nothing " +
    `moved for 3 µs or more, or in tests that found nothing. Written by Volley ${report.volley}, format ${report.version}.`);
}

function drawRanks() {
  const [left, top, width, height] = [56, 14, 500, 200];
  const block = Math.ceil(job.ranks / 256), count = Math.ceil(job.ranks / block), columns = [];
  // A mean would hide the one rank that matters.
  for (const rank of report.ranks) {
    const column = Math.floor(rank.rank / block);
    if (!(columns[column]?.waiting <= rank.waiting)) columns[column] = rank;
  }
  const longest = most(report.ranks, total) || 1, pitch = width / count, gap = pitch > 6 ? pitch / 8 : 0;
  const shapes = [svg("rect", { x: left, y: top, width, height, fill: "transparent" })], marks = [];
  columns.forEach((rank, column) => {
    let y = top + height;
    for (const part of PARTS) {
      const tall = height * rank[part] / longest;
      shapes.push(svg("rect", { class: part, x: left + column * pitch + gap, y: y -= tall, width: pitch - 2 * gap, height: tall }));
    }
    if (marked.has(rank.rank)) marks.push(svg("path", { class: "marked", d: `M${left + (column + 0.5) * pitch} ${top - 3}l-4 -7h8z` }));
  });
  const plot = hover(svg("g", { class: "cells" }, shapes), x => {
    const rank = columns[Math.floor(x * count)];
    return rank ? [
      `Rank ${rank.rank} on ${job.hosts[rank.host]}`,
      ...PARTS.map(part => `${part}: ${duration(rank[part])} (${percent(rank[part], total(rank))})`),
      rank.waits_for !== null && `waits most for rank ${rank.waits_for}`,
      `sent ${bytes(rank.sent.bytes)}, received ${bytes(rank.received.bytes)}`,
      rank.unfinished && `ended ${rank.unfinished.call ? `in ${rank.unfinished.call}` : "before MPI_Finalize"}`,
    ].filter(Boolean).join("\n") : "";
  });
  const times = [0, 0.5, 1].map(share => label(left - 6, top + height * (1 - share) + 4, "end", duration(share * longest)));
  const ticks = rankTicks().map(rank => label(left + (Math.floor(rank / block) + 0.5) * pitch, top + height + 15, "middle", rank));
  return [
    svg("svg", { viewBox: `0 0 ${left + width + 4} ${top + height + 20}`, role: "img", "aria-label": "Time by rank" }, times, ticks, marks, plot),
    ...block > 1 ? [note(`Each column shows the rank that waits least among ${block}.`)] : [],
  ];
}

function drawCulprits() {
  const all = report.time.waiting;
  const ranks = report.ranks.filter(rank => rank.waiting_caused > all / 1e4).sort((a, b) => b.waiting_caused - a.waiting_caused);
  const untraced = "The waiting is mutual, or in tests or calls that never returned, which do not tell who is late.";
  if (!ranks.length) return [note(all ? untraced : "No rank has waited.")];
  const rows = ranks.slice(0, 5).map(rank => [
    job.hosts.length > 1 ? `${rank.rank} on ${job.hosts[rank.host]}` : `${rank.rank}`,
    duration(rank.waiting_caused), percent(rank.waiting_caused, all), bar(all, ["waiting", rank.waiting_caused]),
    duration(rank.computing), duration(rank.waiting),
  ]);
  return [
    ...table(["Rank", "Waiting caused", "Share", "", "Computes", "Waits"], rows),
    note("A rank that is itself held up passes the blame on. " +
      `${percent(Math.max(0, all - sum(ranks, rank => rank.waiting_caused)), all)} of the waiting is mutual or has no known cause.`),
  ];
}

const RAMP = [[253, 231, 160], [246, 160, 77], [212, 72, 88], [123, 36, 128], [38, 20, 84]];
if (matchMedia("(prefers-color-scheme: dark)").matches) RAMP.reverse()[0] = [70, 50, 130];

const SHADES = 49;

function shade(level) {
  const place = level / SHADES * (RAMP.length - 1), stop = Math.min(Math.floor(place), RAMP.length - 2);
  return `rgb(${RAMP[stop].map((from, channel) => Math.round(from + (RAMP[stop + 1][channel] - from) * (place - stop)))})`;
}

/** Colours the cells by their field number `field`, on a logarithmic scale. */
function heatMap({ block, cells }, field, format, [rows, columns], describe) {
  const [left, top, size] = [56, 34, 400], side = Math.ceil(job.ranks / block), pitch = size / side;
  const shown = cells.filter(cell => cell[field] > 0), greatest = most(shown, cell => cell[field]);
  const least = shown.reduce((low, cell) => Math.min(low, cell[field]), greatest);
  // Small differences must not look large, nor may a stray byte flatten the rest.
  const floor = Math.max(Math.min(least, greatest / 10), greatest / 1e4);
  const paths = Array(SHADES + 1).fill("");
  for (const cell of shown) {
    const share = Math.max(0, Math.log(cell[field] / floor) / Math.log(greatest / floor));
    paths[Math.round(share * SHADES)] += `M${cell[1] / block} ${cell[0] / block}h1v1h-1z`;
  }
  const plot = svg("g", { class: "cells", transform: `translate(${left} ${top}) scale(${pitch})` },
    svg("rect", { width: side, height: side, fill: "transparent" }), paths.map((d, level) => svg("path", { d, fill: shade(level) })));
  const found = new Map(cells.map(cell => [`${cell[0]} ${cell[1]}`, cell]));
  hover(plot, (x, y) => {
    const [row, column] = [y, x].map(share => Math.floor(share * side) * block);
    return describe(span(row, block), span(column, block), found.get(`${row} ${column}`) ?? [0, 0, 0, 0]);
  });
  const centre = rank => (rank / block + 0.5) * pitch;
  const firsts = report.ranks.filter((rank, index) => index && rank.host !== report.ranks[index - 1].host);
  const borders = firsts.length >= 16 ? [] : firsts.map(rank => rank.rank / block * pitch).flatMap(at => [
    svg("line", { class: "border", x1: left + at, x2: left + at, y1: top, y2: top + size }),
    svg("line", { class: "border", x1: left, x2: left + size, y1: top + at, y2: top + at })]);
  const scale = !greatest ? [] : [
    ...paths.map((_, step) => svg("rect", { x: left + size + 14, y: top + 4 * step, width: 10, height: 4.5, fill: shade(SHADES - step) })),
    ...[0, 0.5, 1].map(share => label(left + size + 28, top + 8 + 192 * share, "start", format(greatest * (floor / greatest) ** share))),
  ];
  return [
    svg("svg", { viewBox: `0 0 560 ${top + size + 2}`, role: "img", "aria-label": `${rows}, ${columns}` },
      svg("rect", { class: "frame", x: left - 0.5, y: top - 0.5, width: size + 1, height: size + 1 }),
      plot, borders, scale,
      label(left + size / 2, 11, "middle", columns),
      svg("g", { transform: `translate(12 ${top + size / 2}) rotate(-90)` }, label(0, 0, "middle", rows)),
      rankTicks().flatMap(rank => [label(left + centre(rank), top - 6, "middle", rank), label(left - 6, top + centre(rank) + 4, "end", rank)])),
    note([block > 1 && `Each cell sums ${block} × ${block} ranks.`, borders.length && "Lines part the hosts.", "The scale is logarithmic."].filter(Boolean).join(" ")),
  ];
}

function drawMatrix() {
  const traffic = matrix => {
    const describe = (from, to, cell) => `From ${from} to ${to}\n${bytes(cell[3])} in ${plural(cell[2], "transfer")}`;
    const view = (field, format) => () => heatMap(matrix, field, format, ["from rank", "to rank"], describe);
    const views = [["Bytes", view(3, bytes)], ["Count", view(2, count => number(Math.ceil(count)))]];
    return tabs(matrix.cells.some(cell => cell[3]) ? views : views.slice(1));
  };
  const nanoseconds = time => duration(time / 1e9);
  const waiting = matrix => heatMap(matrix, 2, nanoseconds, ["rank that waits", "for rank"],
    (rank, peer, cell) => `${rank} waited ${nanoseconds(cell[2])} for ${peer}`);
  const choices = Object.entries({ ...KINDS, waiting: "Waiting" }).filter(([kind]) => report.matrices[kind].cells.length)
    .map(([kind, title]) => [title, () => (kind === "waiting" ? waiting : traffic)(report.matrices[kind])]);
  return choices.length ? tabs(choices) : [note("The ranks have exchanged nothing.")];
}

function drawSizes() {
  const histogram = buckets => {
    const [count, volume] = [most(buckets, it => it.count), most(buckets, it => it.bytes)];
    const range = least => least < 2 ? bytes(least) : `${bytes(least)} to <${bytes(2 * least)}`;
    return table(["Size", "Count", "", "Bytes", ""], buckets.map(it => [
      range(it.least), number(it.count), bar(count, ["computing", it.count]), bytes(it.bytes), bar(volume || 1, ["communicating", it.bytes])]));
  };
  const choices = Object.entries(report.sizes).filter(([, buckets]) => buckets.length)
    .map(([kind, buckets]) => [KINDS[kind], () => histogram(buckets)]);
  return choices.length ? tabs(choices) : [note("The ranks have exchanged nothing.")];
}

function drawCalls() {
  if (!report.calls.length) return [note("No call was timed.")];
  const rows = report.calls.map(call => [
    name(call.name), duration(call.seconds), percent(call.seconds, total(report.time)),
    bar(report.calls[0].seconds, ["communicating", call.seconds - call.waiting], ["waiting", call.waiting]),
    percent(call.waiting, call.seconds), number(call.count), duration(call.seconds / call.count), duration(call.longest),
    `rank ${call.slowest_rank}, ${(call.slowest_seconds * call.ranks / call.seconds || 1).toFixed(1)} × mean`]);
  return table(["Call", "Time, all ranks", "Of the job", "", "Waiting", "Calls", "Mean", "Longest", "Most time on"], rows, 8);
}

function drawComms() {
  if (!report.communicators.length) return [note("The program has called no collective.")];
  const tally = it => it.count ? `${bytes(it.bytes)} in ${plural(it.count, "call")}` : "–";
  const members = text => html("span", { title: text }, text.length > 28 ? `${text.slice(0, 28)}…` : text);
  const rows = report.communicators.map(comm => [
    comm.name ? name(comm.name) : "unnamed", number(comm.size), members(comm.members),
    ...[comm.one_to_all, comm.all_to_one, comm.all_to_all].map(tally)]);
  return table(["Communicator", "Size", "World ranks", "One to all", "All to one", "All to all"], rows, 8);
}

drawHeader();
const sections = { ranks: drawRanks, culprits: drawCulprits, matrix: drawMatrix, sizes: drawSizes, calls: drawCalls, comms: drawComms };
Object.entries(sections).forEach(([id, draw]) => byId(id).append(...draw()));
