// The dialog in which the person answers a prompt that the model has handed over.
import { useTerminalDimensions } from "@opentui/solid"
import { createSignal, onCleanup } from "solid-js"
import type { Request } from "./Board.ts"
import { box, line, text } from "./elements.ts"
import { followTail } from "./following.ts"
import { frame } from "./frame.ts"
import type { Element } from "./host.ts"
import { chordOf, makeLineInput, takeKeyboard } from "./keyboard.ts"
import { callOn, type Input } from "./remote.ts"
import type { Views } from "./Views.ts"
import { messageOf, oneLine, plain } from "./wording.ts"

export const answerDialog = (views: Views, request: Request): Element => {
  const { tui, board, tones } = views
  const window = useTerminalDimensions()
  const tail = followTail(tui, () => board.latest(request), 8)
  const input = makeLineInput()
  const [isSecret, setSecret] = createSignal(true)
  const [trouble, setTrouble] = createSignal("")
  const current = (): Request | undefined => board.requestOf(request)

  let isSending = false
  let isOpen = true
  onCleanup(() => (isOpen = false))
  const send = (answer: Input<"answer">["answer"]): void => {
    if (isSending) return
    isSending = true
    void callOn(tui, request, "answer", { answer })
      .then(
        () => isOpen && tui.ui.dialog.clear(),
        (error) => setTrouble(messageOf(error)),
      )
      .finally(() => (isSending = false))
  }
  const actions: Record<string, () => void> = {
    return: () => {
      const line = input.take()
      send({ line, secret: isSecret() && line !== "" })
    },
    // The line is dropped, so that what was typed as a secret is never shown or sent in the clear.
    tab: () => {
      input.take()
      setSecret(!isSecret())
    },
    "ctrl+o": () => views.open(request),
    "ctrl+y": () => send("done"),
    "ctrl+n": () => send("declined"),
    "ctrl+c": tui.ui.dialog.clear,
    escape: tui.ui.dialog.clear,
  }
  // The dialog outlasts the request. If it closed by itself, the rest of a password would be typed into the chat.
  takeKeyboard(tui, { onKey: (key) => (actions[chordOf(key)] ?? input.onKey)(key), onPaste: input.onPaste })

  const field = (): string =>
    isSecret() ? `Secret: ${input.value().replace(/./gsu, "•")}▏` : `Not secret: ${plain(input.value())}▏`
  const note = (): string =>
    current() === undefined
      ? "This request has closed. Nothing more will be sent."
      : trouble() ||
        (isSecret()
          ? "Only the program gets this line. If it prints the line, that is masked."
          : "The model may see this line.")
  const hints = (): string =>
    `enter send · tab ${isSecret() ? "not secret" : "secret"} · ctrl+o open terminal · ctrl+y done · ctrl+n decline · esc later`
  const isAmiss = (): boolean => current() === undefined || trouble() !== ""
  return frame(
    views,
    { row: request, hints },
    box(
      { gap: 1, marginBottom: 1 },
      text(`In ${oneLine(tui.ui.format.path(request.cwd))}: ${oneLine(request.command)}`, tones.muted, {
        maxHeight: 3,
        wrapMode: "char",
      }),
      text(() => `The model asks: ${oneLine((current() ?? request).message)}`, tones.warning, { maxHeight: 4 }),
      box(
        {
          border: ["left"],
          borderColor: tones.muted,
          paddingLeft: 1,
          overflow: "hidden",
          justifyContent: "flex-end",
          maxHeight: () => Math.max(2, window().height - 18),
        },
        text(() => tail() || "(no output)", tones.base, { wrapMode: "char" }),
      ),
      box(
        {},
        line(field, tones.base),
        text(note, () => (isAmiss() ? tones.error() : tones.muted())),
      ),
    ),
  )
}
