// Text and ids that are the same on every run, and that deflate no better than real ones.
const COMMON = ("the a to of and is in it that for with this on not as be are from by or when so but if an test file " +
  "now each which has no one at can will all error call only then value before after type request").split(" ");
const ONSETS = "b c d f g h j k l m n p r s t v w br ch cl cr fl gr pl pr sh sp st th tr".split(" ");
const RIMES = "a e i o u an en in on ar er or al el it et ed es ing ion ent ack ost ure ate".split(" ");
const VOCABULARY_SIZE = 3000;

export class Seeded {
  #state;

  constructor(seed) {
    this.#state = Math.imul(seed, 0x9e3779b1) | 1;
  }

  /** From 0 up to 1, by Marsaglia's xorshift. */
  share() {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return (this.#state >>> 0) / 2 ** 32;
  }

  /** Both ends included. */
  int(min, max) {
    return min + Math.floor(this.share() * (max - min + 1));
  }

  pick(items) {
    return items[this.int(0, items.length - 1)];
  }

  some(min, max, make) {
    return Array.from({ length: this.int(min, max) }, (_, at) => make(at));
  }

  hex(digits) {
    return this.some(digits, digits, () => this.int(0, 15).toString(16)).join("");
  }

  uuid() {
    return [8, 4, 4, 4, 12].map((digits) => this.hex(digits)).join("-");
  }

  /** By Zipf's law, as in a language. */
  word() {
    return VOCABULARY[Math.floor(VOCABULARY.length ** this.share()) - 1];
  }

  /** A word that could name something. */
  name() {
    return VOCABULARY[COMMON.length + Math.floor((VOCABULARY_SIZE - COMMON.length) * this.share() ** 3)];
  }

  phrase(minWords, maxWords) {
    const word = () => this.share() < 0.04 ? `\`${this.name()}\`` : this.word();
    return this.some(minWords, maxWords, word).join(" ").replace(/^./, (letter) => letter.toUpperCase());
  }

  paragraph(minSentences, maxSentences) {
    return this.some(minSentences, maxSentences, () => `${this.phrase(5, 20)}.`).join(" ");
  }

  code(minLines, maxLines) {
    const call = () => `${this.name()}.${this.name()}(${this.some(0, 3, () => this.name()).join(", ")})`;
    const lines = [
      () => `const ${this.name()} = await ${call()};`,
      () => `  if (${this.name()} > ${this.int(0, 999)}) return ${call()};`,
      () => `  // ${this.phrase(4, 12)}.`,
    ];
    return this.some(minLines, maxLines, () => this.pick(lines)()).join("\n");
  }
}

const coiner = new Seeded(1);
const coin = () => coiner.some(1, 3, () => coiner.pick(ONSETS) + coiner.pick(RIMES)).join("");
const VOCABULARY = [...COMMON, ...Array.from({ length: VOCABULARY_SIZE - COMMON.length }, coin)];

/** Its sentences are in Chinese characters, without spaces. Names and code stay in Latin letters, as in real work. */
export class SeededChinese extends Seeded {
  word() {
    return this.some(1, 2, () => HAN[Math.floor(HAN.length ** this.share()) - 1]).join("");
  }

  phrase(minWords, maxWords) {
    return super.phrase(minWords, maxWords).replaceAll(" ", "");
  }

  paragraph(minSentences, maxSentences) {
    return super.paragraph(minSentences, maxSentences).replace(/\. ?/g, "。");
  }
}

const HAN = Array.from({ length: VOCABULARY_SIZE }, () => String.fromCodePoint(coiner.int(0x4e00, 0x9fa5)));
