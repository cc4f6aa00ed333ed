// Shows HTML from Python, and reports the `data-pick` of what is clicked.

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".picker") ?? parentElement.appendChild(document.createElement("div"))
  root.className = "picker"
  root.onclick = (event) => {
    const picked = event.target.closest("[data-pick]")
    if (picked) setTriggerValue("picked", { value: picked.dataset.pick })
  }
  if (root.html === data.html) return
  const buttons = () => [...root.querySelectorAll("button")]
  const focused = buttons().indexOf(document.activeElement)
  root.innerHTML = root.html = data.html
  buttons()[focused]?.focus({ preventScroll: true })
}
