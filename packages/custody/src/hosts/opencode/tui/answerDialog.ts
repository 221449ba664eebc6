// The dialog in which the user answers a prompt that the model has handed over.
import { useTerminalDimensions } from "@opentui/solid"
import { createSignal, onCleanup } from "solid-js"
import type { RequestRow } from "./JobStore.ts"
import { box, line, text } from "./elements.ts"
import { followTail } from "./following.ts"
import { frame } from "./frame.ts"
import type { Element } from "./host.ts"
import { takeLineInput } from "./keyboard.ts"
import { callOn, type RpcInput } from "./remote.ts"
import type { ViewContext } from "./ViewContext.ts"
import { messageOf, oneLine, plain } from "./describe.ts"

export const answerDialog = (views: ViewContext, request: RequestRow): Element => {
  const { tui, store, colours } = views
  const window = useTerminalDimensions()
  const tail = followTail(tui, () => store.latest(request), 8)
  const [isSecret, setSecret] = createSignal(true)
  const [failure, setFailure] = createSignal("")
  const current = (): RequestRow | undefined => store.requestOf(request)

  let isSending = false
  let isOpen = true
  onCleanup(() => (isOpen = false))
  const send = (answer: RpcInput<"answer">["answer"]): void => {
    if (isSending) return
    isSending = true
    void callOn(tui, request, "answer", { answer })
      .then(
        () => isOpen && tui.ui.dialog.clear(),
        (error) => setFailure(messageOf(error)),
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
  const input = takeLineInput(tui, actions)

  const field = (): string =>
    isSecret() ? `Secret: ${input.value().replace(/./gsu, "•")}▏` : `Not secret: ${plain(input.value())}▏`
  const note = (): string =>
    current() === undefined
      ? "This request has closed. Nothing more will be sent."
      : failure() ||
        (isSecret()
          ? "Only the program gets this line. If it prints the line, that is masked."
          : "The model may see this line.")
  const hints = (): string =>
    `enter send · tab ${isSecret() ? "not secret" : "secret"} · ctrl+o open terminal · ctrl+y done · ctrl+n decline · esc later`
  const hasProblem = (): boolean => current() === undefined || failure() !== ""
  return frame(
    views,
    { row: request, hints },
    box(
      { gap: 1, marginBottom: 1 },
      text(`In ${oneLine(tui.ui.format.path(request.cwd))}: ${oneLine(request.command)}`, colours.muted, {
        maxHeight: 3,
        wrapMode: "char",
      }),
      text(() => `The model asks: ${oneLine((current() ?? request).message)}`, colours.warning, { maxHeight: 4 }),
      box(
        {
          border: ["left"],
          borderColor: colours.muted,
          paddingLeft: 1,
          overflow: "hidden",
          justifyContent: "flex-end",
          maxHeight: () => Math.max(2, window().height - 18),
        },
        text(() => tail() || "(no output)", colours.base, { wrapMode: "char" }),
      ),
      box(
        {},
        line(field, colours.base),
        text(note, () => (hasProblem() ? colours.error() : colours.muted())),
      ),
    ),
  )
}
