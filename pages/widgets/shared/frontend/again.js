// Asks for another run shortly, while Python awaits something. The longer that takes, the less often it asks.

const SOONEST_MS = 150
const LATEST_MS = 600

export default function ({ data, parentElement, setTriggerValue }) {
  clearTimeout(parentElement.timer)
  if (data.looks) {
    const ask = () => parentElement.isConnected && setTriggerValue("due", data.looks)
    parentElement.timer = setTimeout(ask, Math.min(SOONEST_MS + 25 * data.looks, LATEST_MS))
  }
}
