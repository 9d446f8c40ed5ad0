{% set outer, inner = ("sitemapindex", "sitemap") if nested else ("urlset", "url") %}
<?xml version="1.0" encoding="utf-8"?>
<{{ outer }} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
  {% for page in pages %}
    <{{ inner }}><loc>{{ page|absolute(site) }}</loc></{{ inner }}>
  {% endfor %}
</{{ outer }}>
