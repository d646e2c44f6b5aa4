// The review page: one item at a time, and a key for each answer.

import { $, bytesOf, clock, drawSpectrogram, followPlayer, handler, request, say, setSound } from "./common.js";

const KEYS = { y: "yes", n: "no", u: "unsure", s: "skip", z: "undo", l: "like", p: "replay" };
const PREFETCHED = 2;

const skipped = new Set();
let fetched = new Map(); // item number -> promise
let [number, item, like, busy] = [null, null, null, false];

async function api(route, body) {
  const posting = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await request(`api/${route}`, location.hash.slice(1), body ? posting : {})).json();
}

/** Keys that are pressed while the next item loads are dropped, so that nothing is labelled unseen. */
const exclusively = (work) => handler(async () => {
  if (busy) return;
  busy = true;
  try {
    await work();
  } finally {
    busy = false;
  }
});

/** Shows `wanted`, or else the first item that is waiting. */
async function advance(wanted = null) {
  const query = new URLSearchParams({ order: $("order").value, ...(like !== null && { like }) });
  for (const passed of skipped) query.append("skip", passed);
  const state = await api(`queue?${query}`);
  showCounts(state);
  [number, item] = [wanted ?? state.queue[0] ?? null, null];
  const next = number === null ? [] : [number, ...state.queue.slice(0, 1 + PREFETCHED)];
  const fetchItem = (n) => fetched.get(n) ?? api(`items/${n}`).catch((error) => ({ error }));
  fetched = new Map([...new Set(next)].map((n) => [n, fetchItem(n)]));
  const loaded = await fetched.get(number);
  $("player").pause();
  $("item").hidden = !loaded || Boolean(loaded.error);
  if (!loaded) return say(`Nothing is left in this order.${skipped.size ? " Reload for those that you skipped." : ""}`);
  if (loaded.error) return say(`${loaded.error.message} Press S to skip it.`, true);
  say("");
  item = loaded;
  showItem(item);
}

function showCounts({ model, events, verdicts: { yes = 0, no = 0, unsure = 0 }, misses, table }) {
  $("model").textContent = model;
  $("counts").textContent = `${yes + no + unsure} of ${events} events: ${yes} yes, ${no} no, ${unsure} unsure`;
  $("progress").value = (yes + no + unsure) / (events || 1);
  $("misses").textContent = misses;
  $("table").textContent = `Each label is saved at once, in ${table}`;
}

function showItem({ file, start_s: fromS, end_s: toS, channel, score, flagged, label, flac }) {
  $("question").textContent = `Is there ${label} in the box?`;
  $("name").textContent = file;
  const verdict = `score ${score.toFixed(2)}${flagged ? "" : ", not flagged"}`;
  $("facts").textContent = `${clock(fromS)} to ${clock(toS)} · channel ${channel} · ${verdict}`;
  $("like").disabled = !flagged;
  draw();
  setSound(new Blob([bytesOf(flac)], { type: "audio/flac" }));
  play(fromS - item.excerpt_start_s);
}

function draw() {
  const cells = bytesOf(item.spectrogram.levels);
  item.spanS = (cells.length / item.spectrogram.rows) * item.spectrogram.column_s;
  drawSpectrogram(item.spectrogram, cells, 0, item.spanS);
  $("span").style.left = `${(100 * (item.start_s - item.excerpt_start_s)) / item.spanS}%`;
  $("span").style.right = `${Math.max(0, 100 - (100 * (item.end_s - item.excerpt_start_s)) / item.spanS)}%`;
}

function play(fromS) {
  $("player").currentTime = fromS;
  $("player").play().catch(() => {}); // a browser plays nothing before the first key or click
}

for (const verdict of ["yes", "no", "unsure"]) {
  $(verdict).onclick = exclusively(async () => {
    if (!item) return;
    await api(`items/${number}`, { verdict, tag: $("tag").value });
    await advance();
  });
}
$("skip").onclick = exclusively(async () => {
  if (number !== null) skipped.add(number);
  await advance();
});
$("undo").onclick = exclusively(async () => advance(await api("undo", {})));
$("like").onclick = exclusively(async () => {
  [$("order").value, like] = ["likeness", number];
  await advance();
});
$("order").onchange = exclusively(async () => {
  like = number;
  await advance();
});
$("replay").onclick = () => item && play(item.start_s - item.excerpt_start_s);
$("timeline").onclick = ({ offsetX, target }) => item && play((offsetX / target.clientWidth) * item.spanS);
addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.target === $("tag")) {
    if (key === "enter" || key === "escape") $("tag").blur();
  } else if (!(event.ctrlKey || event.metaKey || event.altKey || event.repeat) && (key === "t" || KEYS[key])) {
    event.preventDefault();
    key === "t" ? $("tag").select() : $(KEYS[key]).click();
  }
});
addEventListener("resize", () => item && draw());
addEventListener("hashchange", () => location.reload());
followPlayer((timeS) => timeS / (item?.spanS ?? 1));
exclusively(advance)();
