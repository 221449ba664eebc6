// A scripted model on loopback, with OpenAI's chat API. It makes the tool calls that a prompt lists as JSON.
import { once } from "node:events"
import { createServer } from "node:http"
import { json } from "node:stream/consumers"

const textOf = ({ content }) =>
  typeof content === "string" ? content : (content ?? []).map(({ text }) => text ?? "").join("\n")

/** The first line names the conversation, and the second lists calls to make side by side. */
export const promptFor = (session, calls) => `SESSION ${session}\nCALLS ${JSON.stringify(calls)}`

export const startModel = async () => {
  /** For each session, the last request: its messages as `{ role, text }`, and its tools. */
  const conversations = new Map()
  let count = 0
  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => ({ messages: [] }))
    const messages = body.messages.map((message) => ({ role: message.role, text: textOf(message) }))
    const session = messages.map(({ text }) => /^SESSION (\S+)$/m.exec(text)?.[1]).find(Boolean)
    conversations.set(session, { messages, tools: (body.tools ?? []).map((tool) => tool.function) })

    const unanswered = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1)
    const script = unanswered.findLast(({ role, text }) => role === "user" && /^CALLS /m.test(text))
    const tool_calls = JSON.parse(/^CALLS ([^\n]*)/m.exec(script?.text ?? "")?.[1] ?? "[]").map(
      ([name, input], index) => ({
        index,
        id: `call_${++count}`,
        type: "function",
        function: { name, arguments: JSON.stringify(input) },
      }),
    )
    const choices =
      tool_calls.length > 0
        ? [{ delta: { role: "assistant", tool_calls } }, { delta: {}, finish_reason: "tool_calls" }]
        : [{ delta: { role: "assistant", content: "Done." } }, { delta: {}, finish_reason: "stop" }]
    if (body.stream !== true) {
      const choice = { index: 0, message: choices[0].delta, finish_reason: choices[1].finish_reason }
      response.writeHead(200, { "content-type": "application/json" })
      return response.end(JSON.stringify({ id: "reply", model: body.model, created: 0, choices: [choice] }))
    }
    const events = choices.map((choice) => JSON.stringify({ id: "reply", choices: [{ index: 0, ...choice }] }))
    response.writeHead(200, { "content-type": "text/event-stream" })
    response.end([...events, "[DONE]"].map((event) => `data: ${event}\n\n`).join(""))
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    conversations,
    close: () => {
      server.closeAllConnections()
      server.close()
    },
  }
}
