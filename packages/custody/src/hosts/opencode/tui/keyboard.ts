// The keyboard, for a dialog whose keys must reach nothing else in the host.
import { createSignal, onCleanup } from "solid-js"
import type { InputEvent, KeyPress, Paste, Tui } from "./host.ts"
import { callOn, type JobRow } from "./remote.ts"
import type { ViewContext } from "./ViewContext.ts"
import { isRunning } from "./describe.ts"

export interface KeyHandlers {
  readonly onKey: (key: KeyPress) => void
  readonly onPaste: (paste: Paste) => void
}

/** Takes every key and paste ahead of the host's shortcuts and its prompt, for as long as the calling view lasts. */
export const takeKeyboard = ({ renderer: { keyInput } }: Tui, { onKey, onPaste }: KeyHandlers): void => {
  const taking =
    <Event>(handle: (event: Event) => void) =>
    (event: Event & InputEvent): void => {
      event.preventDefault()
      event.stopPropagation()
      handle(event)
    }
  const keys = taking(onKey)
  const pastes = taking(onPaste)
  keyInput.prependListener("keypress", keys)
  keyInput.prependListener("paste", pastes)
  onCleanup(() => {
    keyInput.off("keypress", keys)
    keyInput.off("paste", pastes)
  })
}

/** Such as `"ctrl+d"` or `"return"`. */
export const chordOf = ({ ctrl, meta, name }: KeyPress): string =>
  `${ctrl ? "ctrl+" : ""}${meta ? "alt+" : ""}${name === "kpenter" ? "return" : name}`

/** One line of input. The host's own input field cannot mask, and would let its text be selected and copied. */
export interface LineInput {
  readonly value: () => string
  /** Gives the line, and empties it. */
  readonly take: () => string
}

/** Takes the keyboard. A key whose chord is among the `actions` does that, and the others edit the line. */
export const takeLineInput = (tui: Tui, actions: Readonly<Record<string, () => void>>): LineInput => {
  const [value, setValue] = createSignal("")
  const edit = (key: KeyPress): void => {
    if (key.name === "backspace") setValue(value().replace(/.$/su, ""))
    else if (chordOf(key) === "ctrl+u") setValue("")
    else if (!key.ctrl && !key.meta && !/\p{Cc}/u.test(key.sequence)) setValue(value() + key.sequence)
  }
  takeKeyboard(tui, {
    onKey: (key) => (actions[chordOf(key)] ?? edit)(key),
    // Only the first line counts, since the program would take the others as answers to later prompts.
    onPaste: ({ bytes }) => setValue(value() + new TextDecoder().decode(bytes).replace(/[\r\n][^]*/, "")),
  })
  const take = (): string => {
    const taken = value()
    setValue("")
    return taken
  }
  return { value, take }
}

/** Sends the user's keys to a job. One call is under way at a time, so the keys arrive in order. */
export const makeKeySender = ({ tui, store, showError }: ViewContext, row: JobRow): ((data: Uint8Array) => void) => {
  const unsent: Array<Uint8Array> = []
  let lastCall: Promise<unknown> = Promise.resolve()
  const send = async (): Promise<void> => {
    const data = Buffer.concat(unsent.splice(0)).toString("base64")
    if (data !== "" && isRunning(store.latest(row))) await callOn(tui, row, "type", { data })
  }
  return (data) => {
    unsent.push(data)
    lastCall = lastCall.then(send).catch(showError)
  }
}
