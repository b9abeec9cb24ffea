// Flame graphs, with callers on top. A click on a frame widens it, and a click on `all` undoes that.

const FRAME_PIXELS = 19;
const LEAST_SHARE = 0.002;

function flame(parent, { unit, frames: rows }) {
  const frames = rows.map(([depth, start, width, kind, name]) => ({ depth, start, width, kind, name }));
  const weight = unit === "ns" ? duration : (width) => `${count(width)} ${unit}`;

  function boxOf(frame) {
    const { depth, width, kind, name } = frame;
    const box = element("button", { className: kind }, name);
    const tell = (x, y) =>
      tooltip.show(x, y, name, [{ name: weight(width), value: percent((100 * width) / frames[0].width) }]);
    box.style.top = `${depth * FRAME_PIXELS}px`;
    box.style.setProperty("--shade", [...name].reduce((hash, it) => (hash * 31 + it.codePointAt(0)) % 997, 0) % 24);
    box.onpointermove = (event) => tell(event.clientX, event.clientY);
    box.onfocus = () => tell(box.getBoundingClientRect().left, box.getBoundingClientRect().bottom);
    box.onpointerleave = box.onblur = () => tooltip.hide();
    box.onclick = () => widen(frame);
    return parent.appendChild(box);
  }

  // Most frames are too narrow to see, so each gets its box only when it first shows.
  function widen(chosen) {
    let deepest = 0;
    for (const frame of frames) {
      const edges = [frame.start, frame.start + frame.width];
      const [from, to] = edges.map((edge) => clamp((edge - chosen.start) / chosen.width, 0, 1));
      const isHidden = to - from < LEAST_SHARE;
      if (frame.box) frame.box.hidden = isHidden;
      if (isHidden) continue;
      frame.box ??= boxOf(frame);
      frame.box.tabIndex = to - from > 0.1 ? 0 : -1;
      Object.assign(frame.box.style, { left: `${100 * from}%`, width: `${100 * (to - from)}%` });
      deepest = Math.max(deepest, frame.depth);
    }
    // It never shrinks, or the page would move under the pointer.
    parent.style.height = `${Math.max((deepest + 1) * FRAME_PIXELS, parent.clientHeight)}px`;
  }

  widen(frames[0]);
}

document.querySelectorAll(".flame").forEach((parent, index) => flame(parent, data.flames[index]));
