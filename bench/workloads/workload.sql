-- A small shop: bulk inserts with a trigger, indexes, joins, grouping, windows, updates and deletes.
CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT UNIQUE, city TEXT, spent REAL DEFAULT 0);
CREATE TABLE item(id INTEGER PRIMARY KEY, title TEXT, price REAL CHECK (price > 0));
CREATE TABLE sale(id INTEGER PRIMARY KEY, customer REFERENCES customer, item REFERENCES item, count INT, day TEXT);
CREATE INDEX sale_by_customer ON sale(customer, day);
CREATE TRIGGER charge AFTER INSERT ON sale BEGIN
  UPDATE customer SET spent = spent + new.count * (SELECT price FROM item WHERE id = new.item)
  WHERE id = new.customer;
END;
CREATE VIEW numbers AS
  WITH RECURSIVE next(n, noise) AS (VALUES (1, 1) UNION ALL SELECT n + 1, noise * 16807 % 2147483647 FROM next)
  SELECT n, noise FROM next LIMIT 4000;

BEGIN;
INSERT INTO customer(id, name, city)
  SELECT n, printf('customer %x', noise), 'city ' || (noise % 40) FROM numbers LIMIT 1500;
INSERT INTO item SELECT n, 'item ' || hex(noise), 1 + noise % 9000 / 100.0 FROM numbers LIMIT 300;
INSERT INTO sale
  SELECT n, 1 + noise % 1500, 1 + noise / 7 % 300, 1 + noise % 5, date('2020-01-01', (noise % 730) || ' days')
  FROM numbers;
COMMIT;
CREATE INDEX sale_by_item ON sale(item);

SELECT city, count(*) AS sales, round(sum(count * price)) AS revenue
  FROM sale JOIN customer ON customer.id = sale.customer JOIN item ON item.id = sale.item
  GROUP BY city ORDER BY revenue DESC, city LIMIT 3;
SELECT month, total FROM (
  SELECT substr(day, 1, 7) AS month, sum(count) OVER (ORDER BY day, id ROWS 50 PRECEDING) AS total FROM sale)
  ORDER BY total DESC, month LIMIT 2;
SELECT count(DISTINCT upper(name)) AS returning_customers FROM customer
  WHERE name LIKE '%a%' AND EXISTS (SELECT 1 FROM sale WHERE customer = customer.id AND day > '2021-06');

UPDATE sale SET count = count + 1 WHERE item IN (SELECT id FROM item WHERE price < 30);
DELETE FROM sale WHERE day BETWEEN '2020-03-01' AND '2020-09-01';
SELECT count(*) AS remaining, sum(count) AS pieces FROM sale;
PRAGMA integrity_check;
