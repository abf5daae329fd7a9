// Loading the files that spec_impl/site/files.py generates.

export const siteUrl = (uri) => new URL(uri, new URL("..", import.meta.url)).href;

const files = new Map();

export function load(uri) {
  if (!files.has(uri)) {
    const request = fetch(siteUrl(uri)).then((response) => {
      if (!response.ok) throw new Error(`status ${response.status}`);
      return response.json();
    });
    files.set(uri, request);
    request.catch(() => files.delete(uri)); // so that the next click tries again
  }
  return files.get(uri);
}
