;;; org-agent-related-view.el --- Draw the lists of the related window -*- lexical-binding: t -*-

;;; Commentary:

;; This file turns the kernel's answer about an entry into the text of the
;; related window.  The lines of each item carry that item and its group.

;;; Code:

(require 'cl-lib)
(require 'org-agent-core)
(require 'org-agent-position)

(defun org-agent-related-view--title (entry width)
  "Return the title of ENTRY, a position, in at most WIDTH columns."
  (truncate-string-to-width (or (org-string-nw-p (plist-get entry :title)) "(no title)")
                            width nil nil "…"))

(defun org-agent-related-view--place (entry width)
  "Return the file and the parent of ENTRY, in at most WIDTH columns."
  (let* ((file (plist-get entry :file))
         (parent (car (last (plist-get entry :olp) 2))))
    (truncate-string-to-width
     (concat (replace-regexp-in-string "[0-9]\\{8\\}T?[0-9]\\{6\\}-+" ""
                                       (if (plist-get entry :olp) (file-name-nondirectory file) file))
             (and (cdr (plist-get entry :olp)) (concat " › " (org-link-display-format parent))))
     width nil nil "…")))

(defun org-agent-related-view--context (context width)
  "Return about two lines of WIDTH from CONTEXT: text before, words, text after."
  (pcase-let* ((`(,before ,words ,after) context)
               (room (max 16 (- (* 2 width) 12 (string-width words))))
               (left (max (/ room 2) (- room (string-width after))))
               (excess (- (string-width before) left))
               (before (if (> excess 0)
                           (concat "…" (string-trim-left
                                        (truncate-string-to-width before (string-width before) (1+ excess))
                                        "[^ ]\\{0,12\\} "))
                         before)))
    (concat before (propertize words 'face 'match)
            (truncate-string-to-width after (- room (string-width before)) nil nil "…"))))

(defun org-agent-related-view--line (text indent)
  "Insert TEXT as a line with an INDENT, also where it is wrapped."
  (let ((prefix (make-string indent ?\s)))
    (insert (propertize (concat prefix text "\n") 'wrap-prefix prefix))))

(defun org-agent-related-view--item (item group width)
  "Insert ITEM of GROUP, for a window of WIDTH."
  (let ((start (point))
        (todo (plist-get item :todo))
        (context (plist-get item :context))
        (in-title (and (plist-get item :heading) (eql (plist-get item :below) 0))))
    (org-agent-related-view--line
     (concat (org-agent-position-keyword item)
             (if in-title
                 (org-agent-related-view--context context (- width 3))
               (org-agent-related-view--title item (- (* 2 width) 12 (length todo)))))
     1)
    (add-face-text-property start (point) 'bold t)
    (make-text-button (1+ start) (1- (point)) 'follow-link t 'help-echo (plist-get item :file)
                      'type 'org-agent-related-view-item)
    (org-agent-related-view--line
     (propertize (org-agent-related-view--place item (- width 4)) 'face 'shadow) 3)
    (when (and context (not in-title))
      (org-agent-related-view--line (org-agent-related-view--context context (- width 3)) 3))
    (put-text-property start (point) 'org-agent-related-view (cons item group))))

(define-button-type 'org-agent-related-view-item
  'face nil
  'action (lambda (button) (goto-char button) (call-interactively 'org-agent-related-visit)))

(defun org-agent-related-view--heading (group entry width)
  "Return the heading of GROUP in the window about ENTRY, which has WIDTH."
  (let* ((about (plist-get group :about))
         (it (if (equal about entry) "it" (format "“%s”" (org-agent-related-view--title about width)))))
    (pcase (plist-get group :kind)
      ("incoming" (concat "Links to " it))
      ("outgoing" "Links from it")
      ("like" "Like it")
      (_ (concat "Mentions of " it)))))

(defun org-agent-related-view-draw (answer width)
  "Insert the kernel's ANSWER about an entry, for a window of WIDTH."
  (let ((entry (plist-get answer :entry)))
    (cl-flet ((remark (text) (org-agent-related-view--line (propertize text 'face 'shadow) 1)))
      (insert (propertize (org-agent-related-view--title entry (- (* 2 width) 10)) 'face 'bold) "\n")
      (dolist (group (plist-get answer :groups))
        (insert "\n" (propertize (org-agent-related-view--heading group entry width) 'face 'org-agent-heading)
                "\n")
        (dolist (item (plist-get group :items)) (org-agent-related-view--item item group width))
        (unless (zerop (plist-get group :more)) (remark (format "and %d more" (plist-get group :more))))
        (dolist (name (plist-get group :common)) (remark (format "“%s” is too common to list" name))))
      (unless (plist-get answer :groups) (remark "Nothing is related to it yet.")))))

(defun org-agent-related-view-item ()
  "Return (ITEM . GROUP) for the line at point, or signal a `user-error'."
  (or (get-text-property (point) 'org-agent-related-view) (user-error "There is no entry on this line")))

(provide 'org-agent-related-view)
;;; org-agent-related-view.el ends here
