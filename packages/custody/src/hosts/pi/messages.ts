// Sends messages to the session between tool calls, and warnings to the user.
import type { SessionMessage } from "../../agent/host.ts"
import type { Pi, PiContext, PiLibrary } from "./host.ts"

export type SendMessage = (message: SessionMessage) => void

/** When pi has an interface, the console carries its screen or its protocol, so the warning goes through pi. */
export const warn = ({ hasUI, ui }: PiContext, warning: string): void =>
  hasUI ? ui.notify(warning, "warning") : void process.stderr.write(`${warning}\n`)

const customType = "effect-custody"

/**
 * Gives the way to send a message. When the user interrupts the model, pi drops the messages in its queue. So one for
 * a busy model is held here until its turn ends, and after an interruption it joins the session without waking it.
 * Nor does a kept terminal wake a session that has just been opened, before the user has said anything.
 */
export const openMessages = (pi: Pi, { Text }: PiLibrary): SendMessage => {
  const held: Array<SessionMessage> = []
  let state: "opened" | "idle" | "busy" | "interrupted" = "opened"
  const flush = (): void => {
    for (const { text: content, description, resume } of held.splice(0)) {
      const triggerTurn = resume && (state === "idle" || state === "busy")
      pi.sendMessage({ customType, content, display: true, details: { description } }, { triggerTurn })
    }
  }

  pi.registerMessageRenderer(
    customType,
    ({ content, details }, { expanded }) => new Text(expanded ? content : details.description, 1, 0),
  )
  pi.on("resources_discover", ({ reason }) => {
    if (reason === "reload" && state === "opened") state = "idle"
  })
  pi.on("agent_start", () => void (state = "busy"))
  pi.on("turn_end", (_, { signal }) => {
    if (signal?.aborted) state = "interrupted"
    flush()
  })
  pi.on("agent_settled", () => {
    flush()
    state = "idle"
  })
  return (message) => {
    held.push(message)
    if (state !== "busy" || !message.resume) flush()
  }
}
