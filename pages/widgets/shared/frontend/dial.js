// The risk slider. Python has worked out every stop, so the pictures move while it is dragged.

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".guard") ?? parentElement.appendChild(document.createElement("div"))
  root.className = "readout guard"
  const isNew = root.html !== data.html
  if (isNew) {
    root.innerHTML = root.html = data.html
    root.pictures = [...root.querySelectorAll("[data-pick]")]
  }
  const slider = root.querySelector("input")
  const last = data.stops.length - 1
  slider.max = last
  if (isNew) slider.value = data.stop
  const firstProven = data.stops.findIndex((stop) => stop.is_proven)
  slider.style.setProperty("--unproven", `${firstProven < 0 ? 100 : (100 * Math.max(firstProven - 0.5, 0)) / last}%`)

  function draw() {
    const stop = data.stops[slider.value]
    slider.setAttribute("aria-valuetext", stop.risk)
    root.querySelector("[data-value=risk]").textContent = stop.risk
    root.querySelector(".words").innerHTML = stop.words
    root.classList.toggle("idle", !stop.is_proven)
    root.querySelector(".refused").replaceChildren(...root.pictures.slice(0, stop.refused))
    root.querySelector(".accepted").replaceChildren(...root.pictures.slice(stop.refused))
  }

  slider.oninput = draw
  slider.onchange = () => setTriggerValue("moved", { stop: slider.value })
  root.onclick = (event) => {
    const picked = event.target.closest("[data-pick]")
    if (picked) setTriggerValue("picked", { value: picked.dataset.pick })
  }
  draw()
}
