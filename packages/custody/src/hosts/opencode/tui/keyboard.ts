// The keyboard, for a dialog whose keys must reach nothing else in the host.
import { createSignal, onCleanup } from "solid-js"
import type { InputEvent, Key, Paste, Tui } from "./host.ts"

export interface Keyboard {
  readonly onKey: (key: Key) => void
  readonly onPaste: (paste: Paste) => void
}

/** Takes every key and paste ahead of the host's shortcuts and its prompt, for as long as the calling view lasts. */
export const takeKeyboard = ({ renderer: { keyInput } }: Tui, { onKey, onPaste }: Keyboard): void => {
  const taking =
    <Event>(handle: (event: Event) => void) =>
    (event: Event & InputEvent): void => {
      event.preventDefault()
      event.stopPropagation()
      handle(event)
    }
  const [keys, pastes] = [taking(onKey), taking(onPaste)]
  keyInput.prependListener("keypress", keys)
  keyInput.prependListener("paste", pastes)
  onCleanup(() => {
    keyInput.off("keypress", keys)
    keyInput.off("paste", pastes)
  })
}

/** Such as `"ctrl+d"` or `"return"`. */
export const chordOf = ({ ctrl, meta, name }: Key): string =>
  `${ctrl ? "ctrl+" : ""}${meta ? "alt+" : ""}${name === "kpenter" ? "return" : name}`

/** One line of input. The host's own input field cannot mask, and would let its text be selected and copied. */
export interface LineInput extends Keyboard {
  readonly value: () => string
  /** Gives the line, and empties it. */
  readonly take: () => string
}

export const makeLineInput = (): LineInput => {
  const [value, setValue] = createSignal("")
  return {
    value,
    take: () => {
      const taken = value()
      setValue("")
      return taken
    },
    onKey: (key) => {
      if (key.name === "backspace") setValue(value().replace(/.$/su, ""))
      else if (chordOf(key) === "ctrl+u") setValue("")
      else if (!key.ctrl && !key.meta && !/\p{Cc}/u.test(key.sequence)) setValue(value() + key.sequence)
    },
    // Only the first line counts, since the program would take the others as answers to later prompts.
    onPaste: ({ bytes }) => setValue(value() + new TextDecoder().decode(bytes).replace(/[\r\n][^]*/, "")),
  }
}
