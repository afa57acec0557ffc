export default { name: 'ran', setup: () => ({ beforeSubmit: () => ({ priority: 1 }) }) };
