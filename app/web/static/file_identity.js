// A browser hides a file's folder, and files from two folders can share their name, size and time.

const SAMPLE_BYTES = 2 ** 16;
const BLOCK_BYTES = 2 ** 23;

// What can't be read is reported when its upload starts.
const read = (blob) => blob.arrayBuffer().then((buffer) => new Uint8Array(buffer), () => new Uint8Array());

export const looksAlike = (one, other) => ["name", "size", "lastModified"].every((fact) => one[fact] === other[fact]);

/** For two files that look alike. */
export async function isSameFile(one, other) {
  for (let start = 0; start < one.size; start += BLOCK_BYTES) {
    const [ours, theirs] = await Promise.all([one, other].map((file) => read(file.slice(start, start + BLOCK_BYTES))));
    if (!ours.length || !ours.every((byte, index) => byte === theirs[index])) return false;
  }
  return true;
}

/** A hash of both ends, so that a file never resumes the upload of one that looks alike. */
export async function sampleOf(file) {
  const ends = await read(new Blob([file.slice(0, SAMPLE_BYTES), file.slice(-SAMPLE_BYTES)]));
  return ends.reduce((hash, byte) => Math.imul(hash ^ byte, 16777619), 2166136261); // FNV-1a: crypto.subtle needs TLS
}
