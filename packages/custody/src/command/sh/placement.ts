// Reads a shell script just far enough to tell where each of its holes stands. Values never enter the script's text,
// so a misreading can spoil a value's quoting, but cannot make the parser run it.
import { Commands, type Word } from "./words.ts"

/** Marks a hole, which is the place of one interpolated value. A script cannot hold this character otherwise. */
export const hole = "\0"

/** A hole's word in one command, and what stands before the hole in that word. */
export interface Site {
  readonly word: Word
  readonly before: string
}

export type Construct =
  | ("commands" | "list" | "double" | "single" | "ansi" | "comment" | "arithmetic" | "expansion")
  | ("heredoc" | "quoted heredoc" | "delimiter" | "escape")

export interface Placement {
  /** What the hole is inside of, from the outside in. */
  readonly constructs: ReadonlyArray<Construct>
  /** One for its own command, and one for each command that substitutes that one's output. */
  readonly sites: ReadonlyArray<Site>
}

interface OpenConstruct {
  readonly construct: Construct
  /** The text that ends it. */
  readonly closer: string
  /** The commands that it is part of, or its own. */
  readonly commands: Commands
  /** Set for a here-document, and what is inside one. */
  readonly body?: Word | undefined
  /** Parentheses that are no part of a word: a subshell, or those of a function or a pattern. */
  readonly standsAlone?: boolean
}

const openers: ReadonlyArray<readonly [opener: string, construct: Construct, closer: string, inQuotes: boolean]> = [
  ["$((", "arithmetic", "))", true],
  ["$[", "arithmetic", "]", true],
  ["$(", "commands", ")", true],
  ["${", "expansion", "}", true],
  ["`", "commands", "`", true],
  ["$'", "ansi", "'", false],
  ["'", "single", "'", false],
  ['"', "double", '"', false],
  ["((", "arithmetic", "))", false],
  ["=(", "list", ")", false],
  ["<(", "commands", ")", false],
  [">(", "commands", ")", false],
  ["(", "commands", ")", false],
]

const heredocStart = /<<(?!<)-?[ \t]*((?:'[^']*'|"[^"]*"|\\.|[^\s;&|<>()])+)/y
const operator = /<<<|&>>?|[<>]&|>[>|]?|<>?|\|[|&]?|[&;\n)]/y

const matchAt = (pattern: RegExp, script: string, at: number): ReadonlyArray<string> => {
  pattern.lastIndex = at
  return pattern.exec(script) ?? []
}

/** Each private method handles the syntax that starts at an offset, and returns how many characters it has consumed. */
class ScriptReader {
  readonly found: Array<Placement> = []
  private readonly script: string
  private readonly outermost: OpenConstruct = { construct: "commands", closer: hole, commands: new Commands(false) }
  private readonly stack = [this.outermost]
  /** Here-documents whose bodies start on the next line. */
  private readonly announced: Array<OpenConstruct> = []

  constructor(script: string) {
    this.script = script
    for (let at = 0; at < script.length;) at += this.step(at)
  }

  private get innermost(): OpenConstruct {
    return this.stack.at(-1) ?? this.outermost
  }

  private step(at: number): number {
    const { script } = this
    const { construct } = this.innermost
    const character = script.charAt(at)
    if (character === hole) return this.place([], 1)
    const closed = this.close(at)
    if (closed !== undefined) return closed
    if (construct === "comment" || construct === "quoted heredoc") return 1
    if (construct === "single") return this.append(character, 1)
    if ((character === "\\" || character === "$") && script[at + 1] === hole) return this.place(["escape"], 2)
    if (character === "\\") return script[at + 1] === "\n" ? 2 : this.append(script.charAt(at + 1), 2)
    if (construct === "ansi") return this.append(character, 1)
    return (
      this.open(at) ?? (construct === "commands" || construct === "list" ? this.syntax(at) : this.append(character, 1))
    )
  }

  private append(text: string, length: number): number {
    const { body, commands } = this.innermost
    const word = body ?? commands.word
    word.text += text
    return length
  }

  private place(inner: ReadonlyArray<Construct>, length: number): number {
    const constructs = [...this.stack.map(({ construct }) => construct), ...inner]
    if (this.innermost.construct === "comment") {
      this.found.push({ constructs, sites: [] })
      return length
    }
    const onePerCommand = this.stack.filter(({ commands }, index) => this.stack[index + 1]?.commands !== commands)
    const words = onePerCommand.map(({ body, commands }) => body ?? commands.word)
    this.found.push({ constructs, sites: words.map((word) => ({ word, before: word.text })) })
    return this.append(hole, length)
  }

  private open(at: number): number | undefined {
    const { construct: outer, commands, body } = this.innermost
    const quoted = outer === "double" || outer === "heredoc"
    const opening = openers.find(([text, , , inQuotes]) => (inQuotes || !quoted) && this.script.startsWith(text, at))
    if (opening === undefined) return undefined
    const [opener, construct, closer] = opening
    if (opener === "(" && commands.inTest) return this.append(opener, 1)
    const own = construct === "commands" || construct === "list"
    this.stack.push(
      own
        ? {
            construct,
            closer,
            commands: new Commands(construct === "list"),
            standsAlone: opener === "(" && outer === "commands",
          }
        : { construct, closer, commands, body },
    )
    const word = body ?? commands.word
    if (!/['"]/.test(opener)) word.text += construct === "list" ? "=" : "$"
    return opener.length
  }

  private close(at: number): number | undefined {
    const { script } = this
    const { construct, closer, commands, standsAlone } = this.innermost
    if (construct === "heredoc" || construct === "quoted heredoc") {
      const line = script[at - 1] === "\n" ? script.slice(at, script.indexOf("\n", at) + 1 || undefined) : undefined
      if (line?.replace(/^\t*|\n$/g, "") !== closer) return undefined
      this.stack.pop()
      return line.length
    }
    if (!script.startsWith(closer, at)) return undefined
    if (closer === ")") commands.endWord()
    if (closer === ")" && (commands.cases > 0 || commands.inTest)) return undefined
    this.stack.pop()
    if (standsAlone === true) this.innermost.commands.endCommand(false)
    return construct === "comment" ? 0 : closer.length
  }

  private syntax(at: number): number {
    const { commands } = this.innermost
    const character = this.script.charAt(at)
    const [announcement, delimiter] = matchAt(heredocStart, this.script, at)
    if (announcement !== undefined && delimiter !== undefined) return this.announce(delimiter, announcement.length)
    if (character === "#" && commands.text === undefined) {
      this.stack.push({ construct: "comment", closer: "\n", commands })
      return 1
    }
    const [found] = matchAt(operator, this.script, at)
    if (found === undefined && !/[ \t]/.test(character)) return this.append(character, 1)
    if (found !== undefined && /[<>]/.test(found) && !commands.inTest) commands.redirect(found)
    else if (found === undefined || commands.inTest) commands.endWord()
    // A pipe at the end of a line goes on in the next.
    else if (found !== "\n" || commands.command.words.length > 0) commands.endCommand(found === "|" || found === "|&")
    if (found === "\n") this.stack.push(...this.announced.splice(0).reverse())
    return found?.length ?? 1
  }

  private announce(delimiter: string, length: number): number {
    const { commands } = this.innermost
    for (const _ of delimiter.matchAll(/\0/g)) this.found.push({ constructs: ["delimiter"], sites: [] })
    const closer = delimiter.replace(/['"\\]/g, "")
    commands.redirect("<<")
    this.announced.push({
      construct: closer === delimiter ? "heredoc" : "quoted heredoc",
      closer,
      commands,
      body: commands.word,
    })
    commands.endWord()
    return length
  }
}

/** Where each hole stands, in order. */
export const placements = (script: string): ReadonlyArray<Placement> => new ScriptReader(script).found
