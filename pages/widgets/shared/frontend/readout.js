// The input image with its mask box, a slot for the panels that Python draws, and the URL.

const SKELETON = `
  <section class="input">
    <h3>Input<small>drag to draw or move a box</small></h3>
    <div class="stage" tabindex="0" role="group"
         aria-label="The input. Arrow keys move the box, plus and minus resize it, Delete removes it.">
      <img alt="The input as the network sees it" draggable="false">
      <div class="box"><button aria-label="Remove the box" title="Remove the box">×</button></div>
    </div>
    <div class="ends"></div>
  </section>
  <div class="panels"></div>`
const REPORT_EVERY_MS = 90
const SETTLE_MS = 500
const MIRROR_AFTER_MS = 100  // So that the result is painted first.
const KEYS = {
  ArrowLeft: [0, -1, 0], ArrowRight: [0, 1, 0], ArrowUp: [0, 0, -1], ArrowDown: [0, 0, 1],
  "+": [1, 0, 0], "=": [1, 0, 0], "-": [-1, 0, 0], Delete: [-Infinity, 0, 0], Backspace: [-Infinity, 0, 0],
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high)

export default function ({ data, parentElement, setTriggerValue }) {
  let root = parentElement.querySelector(".readout")
  if (!root) {
    root = parentElement.appendChild(document.createElement("div"))
    root.className = "readout"
    root.innerHTML = SKELETON
  }
  const stage = root.querySelector(".stage")
  const square = stage.querySelector(".box")
  const [width, height] = data.size
  root.style.setProperty("--aspect", width / height)
  root.classList.toggle("smooth", width > 128)

  function draw({ box, left, top }) {
    box = clamp(box, 0, Math.min(width, height))
    root.box = { box, left: clamp(left, 0, width - box), top: clamp(top, 0, height - box) }
    const percent = (pixels, size) => `${(100 * pixels) / size}%`
    square.style.cssText = `display: ${box ? "block" : "none"}; left: ${percent(root.box.left, width)};
      top: ${percent(root.box.top, height)}; width: ${percent(box, width)}; height: ${percent(box, height)};
      background: hsl(0 0% ${100 * data.shade}%)`
  }

  function report() {
    root.reported = performance.now()
    setTriggerValue("set", root.box)
  }

  function pixelAt(event) {
    const frame = stage.getBoundingClientRect()
    const along = (offset, length, size) => clamp(Math.round((size * offset) / length), 0, size)
    return [along(event.clientX - frame.left, frame.width, width), along(event.clientY - frame.top, frame.height, height)]
  }

  stage.onpointerdown = (event) => {
    if (event.button !== 0 || event.target.matches("button")) return
    stage.setPointerCapture(event.pointerId)
    root.drag = { from: pixelAt(event), moving: event.target === square ? root.box : null }
  }
  stage.onpointermove = (event) => {
    if (!root.drag) return
    const { from: [x0, y0], moving } = root.drag
    const [x, y] = pixelAt(event)
    const box = Math.max(Math.abs(x - x0), Math.abs(y - y0))
    if (moving) draw({ box: moving.box, left: moving.left + x - x0, top: moving.top + y - y0 })
    else if (box) draw({ box, left: x < x0 ? x0 - box : x0, top: y < y0 ? y0 - box : y0 })
    if (box && !(performance.now() - root.reported < REPORT_EVERY_MS)) report()
  }
  stage.onlostpointercapture = () => {
    root.drag = null
    report()
  }
  stage.onkeydown = (event) => {
    if (!KEYS[event.key] || event.ctrlKey || event.metaKey) return
    event.preventDefault()
    const [grow, right, down] = KEYS[event.key]
    draw({ box: root.box.box + grow, left: root.box.left + right, top: root.box.top + down })
    report()
  }
  square.querySelector("button").onclick = () => {
    draw({ ...root.box, box: 0 })
    report()
  }

  stage.querySelector("img").src = data.input
  root.querySelector(".input .ends").textContent = data.caption

  root.querySelector(".panels").innerHTML = data.panels
  for (const button of root.querySelectorAll("[data-set]"))
    button.onclick = () => setTriggerValue("set", JSON.parse(button.dataset.set))

  // An answer to an earlier key or move must not pull the box back.
  clearTimeout(root.settle)
  const wait = SETTLE_MS - (performance.now() - (root.reported ?? -Infinity))
  if (wait > 0) root.settle = setTimeout(() => root.drag || draw(data.box), wait)
  else if (!root.drag) draw(data.box)

  // Replaced, not pushed as Streamlit would, so that Back leaves the page rather than undoing each step.
  const query = new URLSearchParams(data.query).toString()
  const { pathname } = location
  clearTimeout(root.mirror)
  root.mirror = setTimeout(() => {
    if (root.isConnected && location.pathname === pathname)
      history.replaceState(history.state, "", pathname + (query && `?${query}`))
  }, MIRROR_AFTER_MS)
}
