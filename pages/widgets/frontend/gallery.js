// A grid of thumbnails. It reports the place of the one that is clicked.

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".gallery") ?? parentElement.appendChild(document.createElement("div"))
  root.className = "gallery"
  // Buttons are reused, so that the keyboard's focus survives an update.
  while (root.children.length > data.items.length) root.lastChild.remove()
  data.items.forEach((item, place) => {
    const button = root.children[place] ?? root.appendChild(document.createElement("button"))
    const image = button.firstChild ?? button.appendChild(document.createElement("img"))
    if (image.src !== item.src) image.src = item.src
    image.alt = button.title = item.label
    button.ariaPressed = item.id === data.selected
    button.onclick = () => setTriggerValue("picked", { place })
  })
}
