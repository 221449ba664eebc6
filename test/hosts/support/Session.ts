// One session of a host, seen from both sides: the user's, through the API, and the model's.
import { randomUUID } from "node:crypto"
import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Conversation } from "./Conversation.ts"
import { promptFor } from "./model.ts"
import { eventually } from "./waiting.ts"

export class Session extends Conversation {
  host
  id
  directory
  /** Every permission question so far, as `{ action, resources, save }`. */
  questions = []
  /** The user's reply to a question. With `undefined` it is left open. */
  answer = (_question) => ({ decision: "reject", message: "Refused by the user." })

  constructor(host, id, directory) {
    super()
    this.host = host
    this.id = id
    this.directory = directory
  }

  /** What the model was last sent. */
  get seen() {
    return this.host.model.conversations.get(this.id) ?? { messages: [], tools: [] }
  }

  eventsOf(type) {
    return this.host.events.filter((event) => event.type === type && event.data.sessionID === this.id)
  }

  /** Has the model make these calls, and does not wait for them. */
  send(...calls) {
    return this.host.api("POST", `/session/${this.id}/prompt`, { text: promptFor(this.id, calls) })
  }

  idle() {
    return this.host.api("POST", `/experimental/session/${this.id}/wait`)
  }

  /** Makes calls side by side, and gives their results as the model received them. */
  async callAll(...calls) {
    const before = this.results.length
    await this.send(...calls)
    await this.idle()
    await eventually(() => this.results.length >= before + calls.length, `the results of ${JSON.stringify(calls)}`)
    return this.results.slice(before)
  }

  async call(tool, input = {}) {
    return (await this.callAll([tool, input]))[0]
  }

  /** Takes a turn with no call, so that the model gets whatever was waiting for it. */
  async turn() {
    const { length } = this.seen.messages
    await this.send()
    await eventually(() => this.seen.messages.length > length, "a turn")
    await this.idle()
  }

  /** Gives the session's project these plugins, and waits until the host has loaded them. */
  async reload(plugins) {
    // The last plugin does nothing, and has a new id each time.
    const id = `marker-${randomUUID()}`
    const marker = join(this.host.home, id)
    mkdirSync(marker)
    writeFileSync(join(marker, "server.js"), `export default { id: "${id}", setup: () => {} }`)
    this.host.writeConfig(this.directory, { plugins: [...plugins, marker] })
    const listed = () => this.host.api("GET", `/plugin?location[directory]=${this.directory}`)
    await eventually(async () => (await listed()).data.some((plugin) => plugin.id === id), "the reload")
    const failed = (await listed()).data.filter(({ state }) => state.status === "failed")
    if (failed.length > 0) throw new Error(`These plugins failed: ${JSON.stringify(failed)}`)
  }

  async interrupt() {
    await this.host.api("POST", `/session/${this.id}/interrupt`)
    await this.idle()
  }

  delete() {
    return this.host.api("DELETE", `/session/${this.id}`)
  }

  async onQuestion({ id, action, resources, save }) {
    const question = { action, resources, save }
    this.questions.push(question)
    const reply = this.answer(question)
    // A refusal also settles the session's other questions, which are then gone.
    if (reply) await this.host.api("POST", `/session/${this.id}/permission/${id}/reply`, reply).catch(() => {})
  }
}
