/* SPDX-License-Identifier: MIT */
/* Evaluating expressions, in three-valued logic. */
#include "analysis/expression.h"

#include <fnmatch.h>

static int order_of(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* Component by component; a missing one is 0. False where the value is no version. */
static bool compare_versions(const char *a, const char *b, int *order)
{
	uint32_t left[VERSION_MAX_PARTS] = { 0 }, right[VERSION_MAX_PARTS] = { 0 };
	const char *end;

	text_to_version(b, right, ARRAY_SIZE(right), &end);
	if (!text_to_version(a, left, ARRAY_SIZE(left), &end))
		return false;
	*order = 0;
	for (size_t i = 0; i < ARRAY_SIZE(left) && !*order; i++)
		*order = order_of(left[i], right[i]);
	return true;
}

static bool compare(const struct test *test, struct value value, int *order)
{
	const struct cap_name *names = name_enum(&test->name);
	const struct cap_name *left = cap_name_by_value(names, value.number);
	const struct cap_name *right = cap_name_by_value(names, test->operand.number);

	if (name_type(&test->name) == TYPE_VERSION)
		return compare_versions(value.text, test->operand.text, order);
	if (value.text)
		*order = fnmatch(test->operand.text, value.text, 0) != 0;
	else if (left && right)
		*order = (int)(left - right);
	else
		*order = order_of(value.number & test->mask, test->operand.number);
	return true;
}

enum truth test_holds(const struct test *test, struct value value)
{
	int order = 0;
	bool holds;

	if (!value_known(value) || (test->comparison && !compare(test, value, &order)))
		return TRUTH_UNKNOWN;
	switch (test->comparison) {
	case EQUAL:
		holds = order == 0;
		break;
	case NOT_EQUAL:
		holds = order != 0;
		break;
	case AT_MOST:
		holds = order <= 0;
		break;
	case AT_LEAST:
		holds = order >= 0;
		break;
	case LESS:
		holds = order < 0;
		break;
	case GREATER:
		holds = order > 0;
		break;
	default:
		value.number &= test->mask;
		holds = value_set(value);
	}
	return holds ? TRUTH_YES : TRUTH_NO;
}

/* NOLINTBEGIN(misc-no-recursion): the parser limits an expression's size */
enum truth expression_holds(const struct expression *expression, const struct reader *reader)
{
	enum truth left, right;

	if (expression->kind == EXPRESSION_TEST)
		return test_holds(&expression->test, reader->read(reader, &expression->test.name));
	left = expression_holds(expression->left, reader);
	if (expression->kind == EXPRESSION_NOT)
		return truth_not(left);
	right = expression_holds(expression->right, reader);
	return expression->kind == EXPRESSION_AND ? MIN(left, right) : MAX(left, right);
}

/* With a reader, only into the parts that come out as `outcome`. */
static void walk(const struct expression *expression, bool wanted, const struct reader *reader,
		 enum truth outcome, const struct test_visitor *visitor)
{
	if (reader &&
	    expression_holds(expression, reader) != (wanted ? outcome : truth_not(outcome)))
		return;
	if (expression->kind == EXPRESSION_TEST) {
		visitor->visit(&expression->test, wanted, visitor->data);
		return;
	}
	walk(expression->left, wanted != (expression->kind == EXPRESSION_NOT), reader, outcome,
	     visitor);
	if (expression->right)
		walk(expression->right, wanted, reader, outcome, visitor);
}
/* NOLINTEND(misc-no-recursion) */

void expression_each_test(const struct expression *expression, const struct test_visitor *visitor)
{
	walk(expression, true, NULL, TRUTH_YES, visitor);
}

void expression_each_obstacle(const struct expression *expression, const struct reader *reader,
			      const struct test_visitor *visitor)
{
	enum truth outcome = expression_holds(expression, reader);

	if (outcome != TRUTH_YES)
		walk(expression, true, reader, outcome, visitor);
}
