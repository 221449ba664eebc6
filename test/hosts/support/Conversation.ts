import { join } from "node:path"

/** What the scripted model has been told in a project. A host's driver supplies `directory` and `seen`. */
export class Conversation {
  path(name) {
    return join(this.directory, name)
  }

  get results() {
    return this.seen.messages.filter(({ role }) => role === "tool").map(({ text }) => text)
  }

  /** The messages that neither the user nor a tool sent. */
  get notices() {
    const texts = this.seen.messages.filter(({ role }) => role === "user").map(({ text }) => text)
    return texts.filter((text) => !text.startsWith("SESSION "))
  }
}
