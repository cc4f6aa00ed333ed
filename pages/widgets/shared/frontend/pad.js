// A pad for drawing a digit, white on black. It reports a PNG after every stroke.

const SIDE = 280
const PEN = 20

export default function ({ data, parentElement, setTriggerValue }) {
  if (parentElement.querySelector(".pad")) return
  const root = parentElement.appendChild(document.createElement("div"))
  root.className = "pad"
  root.innerHTML = `<canvas width="${SIDE}" height="${SIDE}" aria-label="Drawing pad"></canvas>
    <div><p>Draw one digit.</p><button>Clear</button></div>`
  const canvas = root.querySelector("canvas")
  const pen = canvas.getContext("2d")
  Object.assign(pen, { lineWidth: PEN, lineCap: "round", strokeStyle: "#fff", fillStyle: "#000" })
  pen.fillRect(0, 0, SIDE, SIDE)
  if (data.drawing) {
    const saved = Object.assign(new Image(), { src: data.drawing, onload: () => pen.drawImage(saved, 0, 0) })
  }

  let last = null
  function lineTo(event) {
    const point = [event.offsetX, event.offsetY].map((offset) => (offset * SIDE) / canvas.clientWidth)
    pen.beginPath()
    pen.moveTo(...(last ?? point))
    pen.lineTo(point[0] + 0.01, point[1])
    pen.stroke()
    last = point
  }
  function report() {
    last = null
    setTriggerValue("drawn", canvas.toDataURL())
  }

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId)
    lineTo(event)
  }
  canvas.onpointermove = (event) => last && lineTo(event)
  canvas.onlostpointercapture = report
  root.querySelector("button").onclick = () => {
    pen.fillRect(0, 0, SIDE, SIDE)
    report()
  }
}
