// Gathers a script's words into simple commands and pipelines.

export interface Word {
  /** Without its quotes. Holes are kept, and each substitution is a "$". */
  text: string
  /** The operator, if the word is what a redirection takes. A here-document's body counts as one. */
  readonly redirection?: string | undefined
  readonly command: SimpleCommand
}

export interface SimpleCommand {
  readonly words: Array<Word>
  /** The commands that pipes join it with, itself among them. */
  readonly pipeline: Array<SimpleCommand>
  /** Whether its words are the members of an array, and no command at all. */
  readonly isList: boolean
}

/** The commands of one script, subshell or substitution, as they are read. */
export class Commands {
  /** The `case` statements that are open. In one, a ")" ends a pattern. */
  cases = 0
  command: SimpleCommand
  private current: Word | undefined
  private redirection: string | undefined

  constructor(isList: boolean) {
    this.command = { words: [], pipeline: [], isList }
    this.command.pipeline.push(this.command)
  }

  /** The word that is being read, which this begins if there is none. */
  get word(): Word {
    if (this.current !== undefined) return this.current
    this.current = { text: "", redirection: this.redirection, command: this.command }
    this.command.words.push(this.current)
    this.redirection = undefined
    return this.current
  }

  get text(): string | undefined {
    return this.current?.text
  }

  /** Between `[[` and `]]`, operators are words. */
  get inTest(): boolean {
    return this.command.words.findLast(({ text }) => text === "[[" || text === "]]")?.text === "[["
  }

  endWord(): void {
    const first = this.command.words.find(({ text }) => !/^(?:[!{]|if|then|elif|else|do|while|until)$/.test(text))
    if (first === this.current && first?.text === "case") this.cases++
    if (first === this.current && first?.text === "esac") this.cases--
    this.current = undefined
  }

  redirect(operator: string): void {
    if (/^\d+$/.test(this.text ?? "")) this.command.words.pop()
    this.endWord()
    this.redirection = operator
  }

  endCommand(piped: boolean): void {
    this.endWord()
    this.command = { words: [], pipeline: piped ? this.command.pipeline : [], isList: this.command.isList }
    this.command.pipeline.push(this.command)
  }
}
