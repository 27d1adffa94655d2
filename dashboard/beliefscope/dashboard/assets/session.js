// Once the session has ended, loading the page again leads to the login, and from there back here.
(() => {
  const fetchAsBefore = window.fetch;
  window.fetch = async (...request) => {
    const answer = await fetchAsBefore(...request);
    if (answer.status !== 401) return answer;
    location.reload();
    return new Promise(() => {}); // so that nobody draws an error meanwhile
  };
})();
