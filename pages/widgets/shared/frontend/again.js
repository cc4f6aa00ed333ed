// Asks for another run shortly, while Python awaits something.

const WAIT_MS = 200

export default function ({ data, parentElement, setTriggerValue }) {
  clearTimeout(parentElement.timer)
  const ask = () => parentElement.isConnected && setTriggerValue("due", data.looks)
  if (data.looks) parentElement.timer = setTimeout(ask, WAIT_MS)
}
